"""`lesionforge predict`: a finished model on new image files."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from data.errors import UserError, examples
from data.images import encode
from data.listing import as_text, is_image, list_files
from data.matching import image_ids
from data.selection import Selection
from data.store import build_store, open_pool
from ensemble.calibration import average
from ensemble.gradcam import beside_picture
from ensemble.metrics import Floats
from pipeline.console import progress_bar
from pipeline.machine import cores
from pipeline.model import Model
from pipeline.output_folders import new_folder, safe_names

_FILES_AT_ONCE = 2048  # so that their decoded copy stays small, however many there are


def predict_files(
    model: Model, sources: Sequence[Path], gradcam: Path | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each readable image; and the other files, each with its problem."""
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
                    tables.append(pd.concat([own, _table(model, images, outputs)], axis=1))
                    if gradcam:
                        files = [pictures / f"{names[image_id]}.png" for image_id in own]
                        _write_heat_maps(model, images, average(outputs), files)
        if not tables:
            listed = examples(f"{path}: {problem}" for path, problem in problems.items())
            raise UserError(f"None of the files is a readable image: {listed}.")
    return pd.concat(tables, ignore_index=True), problems


def check_target(model: Model, csv: Path) -> None:
    """Only earlier predictions may be overwritten."""
    model.files.refuse_inside_data(csv)
    if csv.is_file():
        with csv.open("rb") as file:
            if file.read(21) not in (b"", b"image_id,predicted,p_"):
                raise UserError(f"{csv} holds something other than predictions. Choose a new name.")
    elif csv.is_dir():
        raise UserError(f"{csv} is a folder. Give --csv the name of a file.")
    csv.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def _decoded(paths: Sequence[str], size: int) -> Iterator[tuple[Selection, dict[int, str]]]:
    """The readable images, and the problem of each other row."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        store = Path(scratch, "images.npy")
        problems = build_store(store, paths, lambda p: Path(p).read_bytes(), size, cores())[
            "problem"
        ]
        readable = np.flatnonzero(problems == "")
        yield Selection.of(open_pool(store), readable), problems[problems != ""].to_dict()


def _table(model: Model, images: Selection, outputs: list[Floats]) -> pd.DataFrame:
    decider, mean = model.decider, average(outputs)
    table = decider.table(mean).assign(flag=decider.flags(outputs, model.strangeness(images)))
    if decider.threshold is not None:
        table["malignancy"] = decider.malignancy(mean)
        table["above_threshold"] = table["malignancy"] >= decider.threshold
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
            raise UserError(
                f"{source} {'holds no images' if source.exists() else 'does not exist'}."
            )
        paths |= {Path(path).resolve(): path for path in found}
    return list(paths.values())
