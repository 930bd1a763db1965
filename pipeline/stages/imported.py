"""Reading images that were generated elsewhere, and finding the real ones that they copy."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.labels.generated import labelled_files, side_to_keep
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import build_store, open_pool
from lesionforge.data.settings import SPLITS
from lesionforge.data.sources.files import DataFiles
from lesionforge.data.splitting.originals import originals_of
from lesionforge.pipeline.engine.frames import classes_of, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json
from lesionforge.pipeline.report.imported import sentences


def import_images(
    job: Job,
    folder_path: Path,
    home_path: Path,
    real_path: Path,
    name: str,
) -> None:
    home, real, pool = read_frame(home_path), open_pool(real_path), job.out / "images.npy"
    try:
        table = _decoded(folder_path, classes_of(home), pool, real.shape[1], job.threads)
    except UserError as error:
        raise UserError(f"In the generated images {name}: {error}") from error
    excluded = table[table["problem"] != ""]
    table = table[table["problem"] == ""].drop(columns="problem").reset_index(drop=True)
    table = table.assign(
        # Named by content, so that a review decision outlasts a change to the folder.
        image_id=f"{name}_" + table["digest"].str[:16],
        generator=f"synthetic_{name}",
        parent="",
    )
    images = Selection.of(open_pool(pool), table["row"].to_numpy())
    table = pd.concat([table, _copied(images, home, real, job.threads)], axis=1)

    findings = {
        "name": name,
        "images": len(table),
        "left_out": len(excluded),
        "copies": {part: int((table["copy_of"] == part).sum()) for part in SPLITS},
        "size": open_pool(pool).shape[1],
    }
    write_frame(table, job.out / "samples.json")
    write_json(job.out / "findings.json", findings)
    reasons = excluded[["file", "problem"]].set_axis(["path", "reason"], axis=1)
    write_for_users(reasons, job.public("excluded.csv"))
    job.say(*sentences(findings))


def _decoded(folder: Path, classes: list[str], pool: Path, size: int, threads: int) -> pd.DataFrame:
    with DataFiles(folder) as files:
        table = labelled_files(files, classes)
        decoded = build_store(pool, files.images, files.read, side_to_keep(files, size), threads)
    table = table.join(decoded[["row", "digest", "problem"]])
    table.loc[table["label"] == "", "problem"] = "it lies in no class's folder"
    readable = table[table["problem"] == ""]
    two_labels = readable.groupby("digest")["label"].transform("nunique") > 1
    table.loc[readable.index[readable.duplicated("digest")], "problem"] = "it repeats another file"
    table.loc[readable.index[two_labels], "problem"] = "the same picture has two labels"
    if (table["problem"] != "").all():
        raise UserError(f"No image can be used. '{table['file'][0]}': {table['problem'][0]}.")
    return table


def _copied(images: Selection, home: pd.DataFrame, real: Pixels, threads: int) -> pd.DataFrame:
    """For each image, the real one that it copies, and that one's part of the split."""
    found = originals_of(images, Selection.of(real, home["row"].to_numpy()), threads)
    original = home.iloc[np.maximum(found, 0)].reset_index(drop=True)
    names = original[["image_id", "label", "row"]].add_prefix("original_")
    return names.assign(copy_of=original["split"].where(found >= 0, ""))
