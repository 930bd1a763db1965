"""lesionforge from Python: `run` trains, and `load` opens a finished run or an export."""

import json
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.startup import garbage_collection_paused

# Each call imports what it needs: torch takes seconds, and `run` has no use for it.
if TYPE_CHECKING:
    import pandas as pd


class Model:
    """The final model of a run. Its members stay loaded between calls."""

    def __init__(self, path: AnyPath, device: str = "auto") -> None:
        with garbage_collection_paused():
            from lesionforge.pipeline.commands.load import load_model

        self._model = load_model(path, device)
        self.classes = self._model.decider.classes

    def predict(
        self, images: AnyPath | Sequence[AnyPath], gradcam: AnyPath | None = None
    ) -> "pd.DataFrame":
        """A row for each image in these files and folders. An unreadable file gives a warning."""
        from lesionforge.pipeline.commands.predict import predict

        sources = [images] if isinstance(images, str | PathLike) else images
        table, problems = predict(self._model, sources, gradcam=gradcam)
        for path, problem in problems.items():
            warnings.warn(f"Left out {path}: {problem}", stacklevel=2)
        return table

    def evaluate(
        self,
        data: AnyPath,
        out: AnyPath,
        labels: AnyPath | None = None,
        label_map: Mapping[str, str | Sequence[str]] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Writes the report on an outside labelled set into `out`, and returns its numbers."""
        from lesionforge.pipeline.commands.evaluate import evaluate
        from lesionforge.pipeline.settings.layers import as_assignments

        meanings = {k: [v] if isinstance(v, str) else v for k, v in (label_map or {}).items()}
        evaluate(self._model, data, out, labels, meanings, as_assignments(settings or {}))
        return json.loads((as_path(out) / "metrics.json").read_bytes())

    def export(self, folder: AnyPath, onnx: bool = False) -> None:
        from lesionforge.pipeline.commands.export_model import export_model

        print(export_model(self._model.files, folder, onnx))


def load(path: AnyPath, device: str = "auto") -> Model:
    """`device` is where it computes: `auto`, `cpu`, `cuda` or `mps`."""
    return Model(path, device)


def run(
    out: AnyPath,
    data: AnyPath | None = None,
    labels: AnyPath | None = None,
    split_file: AnyPath | None = None,
    preset: str | None = None,
    config: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    until: str | None = None,
    only: str | None = None,
    scheduler: str | None = None,
    outside: Mapping[str, AnyPath] | None = None,
    synthetic: Mapping[str, AnyPath] | None = None,
) -> dict[str, Any] | None:
    """As the command does. Returns the report's numbers, or `None` if `until` stops before it."""
    from lesionforge.pipeline.commands.run import run
    from lesionforge.pipeline.settings.layers import as_assignments

    assignments = as_assignments(settings or {})
    folder = run(
        out,
        data,
        labels,
        split_file,
        preset,
        config,
        assignments,
        until,
        only,
        scheduler,
        outside=outside,
        synthetic=synthetic,
    )
    metrics = folder / "metrics.json"
    return json.loads(metrics.read_bytes()) if metrics.exists() else None
