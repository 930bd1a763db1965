"""`lesionforge predict`: a finished model on new image files."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from data.errors import UserError, examples
from data.images import encode
from data.listing import as_text, is_image, list_files
from data.matching import image_ids
from data.selection import Selection
from data.store import build_store, open_pool
from ensemble.calibration import average
from ensemble.gradcam import beside_picture
from pipeline.machine import cores
from pipeline.model import Model
from pipeline.output_folders import new_folder, safe_names


def predict_files(
    model: Model, sources: Sequence[Path], gradcam: Path | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each readable image; and the other files, each with its problem."""
    paths, decider = _image_files(sources), model.decider
    with ExitStack() as stack:
        if gradcam:
            model.files.refuse_inside_data(gradcam)
        pictures = stack.enter_context(new_folder(gradcam)) if gradcam else None
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        store = Path(scratch, "images.npy")
        files = build_store(store, paths, lambda p: Path(p).read_bytes(), model.image_size, cores())
        files["path"] = files["path"].map(as_text)
        files["image_id"] = image_ids(files["path"].tolist())
        problems = dict(files[files["problem"] != ""][["path", "problem"]].to_numpy())
        if (files := files[files["problem"] == ""].reset_index(drop=True)).empty:
            listed = examples(f"{path}: {problem}" for path, problem in problems.items())
            raise UserError(f"None of the files is a readable image: {listed}.")
        pool = open_pool(store)
        images = Selection.of(pool, files["row"].to_numpy())
        mean = average(outputs := model.committee.outputs(images))
        table = pd.concat([files["image_id"], decider.table(mean)], axis=1)
        table["flag"] = decider.flags(outputs, model.strangeness(images))
        if decider.threshold is not None:
            table["malignancy"] = decider.malignancy(mean)
            table["above_threshold"] = table["malignancy"] >= decider.threshold
        if pictures:
            names = files["image_id"].map(safe_names(files["image_id"]))
            maps = model.committee.heat_maps(images, decider.leading_class(mean))
            if maps is None:
                raise UserError(
                    "Grad-CAM needs a member that is a network, and this model has none."
                )
            for name, row, heat in zip(names, files["row"], maps, strict=True):
                content = encode(beside_picture(pool[row], heat), compress_level=1)
                (pictures / f"{name}.png").write_bytes(content)
    return table, problems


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
