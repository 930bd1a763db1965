"""`lesionforge predict`: a finished run's final model on new image files."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from data.errors import UserError
from data.listing import is_image, list_files
from data.matching import image_ids
from data.selection import Selection
from data.store import build_store, open_pool
from data.tables import write_for_users
from ensemble.calibration import Calibration, average
from ensemble.classifier import load_classifier, predict
from nets.device import Compute, fastest_precision, pick_device, tune_process
from nets.shortcuts import speed_up_cpu_backward
from pipeline.machine import cores
from pipeline.run import Run
from pipeline.stages.ensemble import prediction_columns
from pipeline.storage import read_json


def predict_files(run: Run, sources: Sequence[Path], csv: Path) -> str:
    """Writes `csv`, and returns what was written. A file that cannot be read is listed."""
    model, weights = _final_model(run)
    run.refuse_inside_data(csv)
    _check_target(csv)
    paths = _image_files(sources)
    tune_process(cores())
    device = pick_device()
    precision = "float32" if model["precision"] == "float32" else fastest_precision(device)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        store = Path(scratch, "images.npy")
        table = build_store(
            store, paths, lambda p: Path(p).read_bytes(), model["image_size"], cores()
        )
        table["image_id"] = image_ids(paths)
        for row in table[table["problem"] != ""].itertuples():
            print(f"Left out {row.path}: {row.problem}", file=sys.stderr)
        if (table := table[table["problem"] == ""].reset_index(drop=True)).empty:
            raise UserError("None of the files is a readable image.")
        images, outputs = Selection.of(open_pool(store), table["row"].to_numpy()), []
        for file in tqdm(weights, "members", leave=False, disable=None):
            member = load_classifier(file).to(device)
            if device.type == "cpu":
                speed_up_cpu_backward(member)  # the arithmetic that validation saw
            outputs.append(predict(member, images, Compute(device, precision)))

    calibration = Calibration(**model["calibration"])
    columns = prediction_columns(average(outputs), calibration, model["classes"], model["decision"])
    csv.parent.mkdir(parents=True, exist_ok=True)
    write_for_users(pd.concat([table["image_id"], columns], axis=1), csv)
    return f"Wrote predictions for {len(table):,} of {len(paths):,} files to {csv}."


def _final_model(run: Run) -> tuple[dict[str, Any], list[Path]]:
    """The last one that the run finished: later changes to the data do not take it away."""
    task = run.plan().ensemble
    if entry := run.cache.entry(task) or run.cache.last_entry(task):
        model = read_json(entry.folder / "model.json")
        members = [found for key in model["members"] if (found := run.cache.entry_at(key))]
        if len(members) == len(model["members"]):
            if not run.cache.entry(task):
                print("The data or settings have changed; this is the last finished model.")
            return model, [member.folder / "weights.safetensors" for member in members]
    raise UserError(f"This run has no finished model. Run: lesionforge --out {run.folder.path}")


def _image_files(sources: Sequence[Path]) -> list[str]:
    paths: dict[Path, str] = {}
    for source in sources:
        found = [p for name, p in list_files(source).items() if source.is_file() or is_image(name)]
        if not found:
            raise UserError(f"{source} holds no images.")
        paths |= {Path(path).resolve(): path for path in found}
    return list(paths.values())


def _check_target(csv: Path) -> None:
    if csv.is_file():
        with csv.open("rb") as file:
            if file.read(21) not in (b"", b"image_id,predicted,p_"):
                raise UserError(f"{csv} holds something other than predictions. Choose a new name.")
    elif csv.is_dir():
        raise UserError(f"{csv} is a folder. Give --csv the name of a file.")
