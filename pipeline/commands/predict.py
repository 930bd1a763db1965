"""`lesionforge predict`: a finished model on new image files."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.matching import image_ids
from lesionforge.data.pixels.images import encode
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import build_store, open_pool
from lesionforge.data.sources.listing import as_text, is_image, list_files
from lesionforge.ensemble.calibration import average
from lesionforge.ensemble.flags import REFUSALS
from lesionforge.ensemble.gradcam import beside_picture
from lesionforge.ensemble.metrics import Floats
from lesionforge.pipeline.commands.output_folders import new_folder, safe_names
from lesionforge.pipeline.commands.paths import (
    AnyPath,
    as_path,
    existing,
)
from lesionforge.pipeline.commands.predictions_file import check_target, write_predictions
from lesionforge.pipeline.engine.console import progress_bar
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.settings.machine import cores

_FILES_AT_ONCE = 2048  # so that their decoded copy stays small, however many there are


def predict(
    model: Model,
    images: Sequence[AnyPath],
    csv: AnyPath | None = None,
    gradcam: AnyPath | None = None,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each readable image; and the other files, each with its problem."""
    sources = list(map(existing, images))
    if csv is not None:
        model.files.refuse_inside_data(as_path(csv))
        check_target(as_path(csv))
    table, problems = _predict_files(model, sources, as_path(gradcam) if gradcam else None)
    if csv is not None:
        write_predictions(table, as_path(csv))
    return table, problems


def _predict_files(
    model: Model, sources: Sequence[Path], gradcam: Path | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    paths = _image_files(sources)
    shown = list(map(as_text, paths))
    ids = pd.Series(image_ids(shown))
    tables = []
    problems: dict[str, str] = {}
    with ExitStack() as stack:
        if gradcam:
            model.files.refuse_inside_data(gradcam)
            pictures, names = stack.enter_context(new_folder(gradcam)), safe_names(ids)
        bar = stack.enter_context(progress_bar("predicting", len(paths)))
        for start in range(0, len(paths), _FILES_AT_ONCE):
            with _decoded(paths[start : start + _FILES_AT_ONCE], model.image_size) as (images, bad):
                problems |= {shown[start + row]: problem for row, problem in bad.items()}
                if len(images):
                    outputs = model.committee.outputs(images, bar.update)
                    own = ids[start + images.rows].reset_index(drop=True).rename("image_id")
                    table = _table(model, images, outputs)
                    tables.append(pd.concat([own, table], axis=1))
                    answered = np.flatnonzero(table["predicted"].notna())
                    if gradcam and len(answered):
                        files = [pictures / f"{names[image_id]}.png" for image_id in own[answered]]
                        mean = average(outputs)[answered]
                        _write_heat_maps(model, images.take(answered), mean, files)
        if not tables:
            listed = examples(f"{path}: {problem}" for path, problem in problems.items())
            raise UserError(f"None of the files is a readable image: {listed}.")
    return pd.concat(tables, ignore_index=True), problems


@contextmanager
def _decoded(paths: Sequence[str], size: int) -> Iterator[tuple[Selection, dict[int, str]]]:
    """The readable images, and the problem of each other row."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        store = Path(scratch, "images.npy")
        decoded = build_store(store, paths, lambda path: Path(path).read_bytes(), size, cores())
        problems = decoded["problem"]
        readable = np.flatnonzero(problems == "")
        yield Selection.of(open_pool(store), readable), problems[problems != ""].to_dict()


def _table(model: Model, images: Selection, outputs: list[Floats]) -> pd.DataFrame:
    decider, mean = model.decider, average(outputs)
    table = decider.table(mean).assign(flag=decider.flags(outputs, *model.inspector(images)))
    if decider.threshold is not None:
        table["malignancy"] = decider.malignancy(mean)
        table["above_threshold"] = table["malignancy"] >= decider.threshold
        if model.inspector.limits:  # a type that can say "no call"
            table["above_threshold"] = table["above_threshold"].astype("boolean")
    if (refused := table["flag"].isin(REFUSALS)).any():
        table.loc[refused, table.columns != "flag"] = np.nan
    return table


def _write_heat_maps(model: Model, images: Selection, mean: Floats, files: list[Path]) -> None:
    maps = model.committee.heat_maps(images, model.decider.leading_class(mean))
    if maps is None:
        raise UserError("Grad-CAM needs a member that is a network, and this model has none.")
    for file, pixels, heat in zip(files, images.pixels(), maps, strict=True):
        file.write_bytes(encode(beside_picture(pixels, heat), compress_level=1))


def _image_files(sources: Sequence[Path]) -> list[str]:
    paths: dict[Path, str] = {}
    for source in sources:
        found = [p for name, p in list_files(source).items() if source.is_file() or is_image(name)]
        if not found:
            raise UserError(f"{source} holds no images.")
        paths |= {Path(path).resolve(): path for path in found}
    return list(paths.values())
