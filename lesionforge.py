"""lesionforge from Python: `run` trains, and `load` opens a finished run or an export."""

import json
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data.errors import UserError
from pipeline.startup import garbage_collection_paused
from pipeline.storage import read_json

# Each call imports what it needs: torch takes seconds, and `run` has no use for it.
if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Model", "UserError", "load", "run"]

AnyPath = str | PathLike[str]


class Model:
    """The final model of a run. Its members stay loaded between calls."""

    def __init__(self, path: AnyPath) -> None:
        with garbage_collection_paused():
            from pipeline import model, model_files

        self._model = model.Model(model_files.find_model(_path(path)))
        self.classes = self._model.decider.classes

    def predict(
        self, images: AnyPath | Sequence[AnyPath], gradcam: AnyPath | None = None
    ) -> "pd.DataFrame":
        """A row for each image in these files and folders. An unreadable file gives a warning."""
        from pipeline.predict import predict_files

        sources = [images] if isinstance(images, str | PathLike) else images
        pictures = _path(gradcam) if gradcam else None
        table, problems = predict_files(self._model, list(map(_path, sources)), pictures)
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
        from pipeline.evaluate import evaluate, evaluation_settings

        table = _path(labels) if labels else None
        config = evaluation_settings(_path(data), table, _assignments(settings or {}))
        meanings = {k: [v] if isinstance(v, str) else v for k, v in (label_map or {}).items()}
        evaluate(self._model, config, _path(out), meanings)
        return read_json(_path(out) / "metrics.json")

    def export(self, folder: AnyPath, onnx: bool = False) -> None:
        from pipeline.export_model import export_model

        print(export_model(self._model.files, _path(folder), onnx))


def load(path: AnyPath) -> Model:
    return Model(path)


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
) -> dict[str, Any] | None:
    """As the command does. Returns the report's numbers, or `None` if `until` stops before it."""
    options = {"out": _path(out), "data": data, "labels": labels, "split-file": split_file}
    options |= {"preset": preset, "config": config, "until": until, "only": only}
    options |= {"scheduler": scheduler}
    arguments = [f"--{name}={value}" for name, value in options.items() if value is not None]
    arguments += [f"--set={assignment}" for assignment in _assignments(settings or {})]
    # In a process of its own, or the workers would run the caller's script again.
    script = Path(__file__).with_name("run_pipeline.py")
    command = [sys.executable, "-X", "utf8", str(script), *arguments]
    lines = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    ) as process:
        try:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                lines.append(line)
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        _, _, message = "".join(lines[-20:]).rpartition("Error: ")
        raise (UserError if process.returncode == 2 else RuntimeError)(message.strip())
    metrics = _path(out) / "metrics.json"
    return read_json(metrics) if metrics.exists() else None


def _path(path: AnyPath) -> Path:
    return Path(path).expanduser()


def _assignments(settings: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Top-level keys may be dotted; deeper ones are names, which can hold dots."""
    lines = []
    for key, value in settings.items():
        name = prefix + json.dumps(key, ensure_ascii=False) if prefix else key
        if isinstance(value, Mapping) and value:
            lines += _assignments(value, f"{name}.")
        else:
            lines.append(f"{name}={json.dumps(value, ensure_ascii=False, default=str)}")
    return lines
