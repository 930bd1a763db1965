"""lesionforge from Python: `run` trains, and `load` opens a finished run or an export."""

import json
import warnings
from collections.abc import Mapping, Sequence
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
        self,
        images: Any,
        gradcam: AnyPath | None = None,
        table: AnyPath | None = None,
        by: str | None = None,
        format: str | None = None,
    ) -> "pd.DataFrame":
        """A row for each image: a path, a Pillow image, an RGB array, bytes, or a list of these.

        An unreadable one gives a warning.
        """
        from lesionforge.pipeline.commands.predict import predict

        answers, problems = predict(self._model, images, None, gradcam, table, by, format)
        for path, problem in problems.items():
            warnings.warn(f"Left out {path}: {problem}", stacklevel=2)
        return answers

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

        evaluate(
            self._model, data, out, labels, _meanings(label_map), as_assignments(settings or {})
        )
        return json.loads((as_path(out) / "metrics.json").read_bytes())

    def export(self, folder: AnyPath, onnx: bool = False) -> None:
        from lesionforge.pipeline.commands.export_model import export_model

        print(export_model(self._model.files, folder, onnx))


def load(path: AnyPath, device: str = "auto") -> Model:
    """`device` is where it computes: `auto`, `cpu`, `cuda` or `mps`."""
    return Model(path, device)


def adapt(
    model: AnyPath | Model,
    data: AnyPath,
    out: AnyPath,
    labels: AnyPath | None = None,
    label_map: Mapping[str, str | Sequence[str]] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Model:
    """Fits a model to local labels, writes it into `out` with a report, and returns it."""
    from lesionforge.pipeline.commands.adapt import adapt
    from lesionforge.pipeline.settings.layers import as_assignments

    assignments = as_assignments(settings or {})
    print(
        *adapt(_loaded(model)._model, data, out, labels, _meanings(label_map), assignments),
        sep="\n",
    )
    return Model(out)


def serve(
    model: AnyPath | Model, port: int = 8000, host: str = "127.0.0.1", names: Sequence[str] = ()
) -> None:
    """Answers on a page and at `POST /predict`, until it is interrupted."""
    from lesionforge.pipeline.commands.serve import serve

    serve(_loaded(model)._model, host, port, names)


def _loaded(model: AnyPath | Model) -> Model:
    return model if isinstance(model, Model) else Model(model)


def _meanings(label_map: Mapping[str, str | Sequence[str]] | None) -> dict[str, Sequence[str]]:
    return {
        label: [own] if isinstance(own, str) else own for label, own in (label_map or {}).items()
    }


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
    start_from: AnyPath | None = None,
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
        start_from=start_from,
    )
    metrics = folder / "metrics.json"
    return json.loads(metrics.read_bytes()) if metrics.exists() else None
