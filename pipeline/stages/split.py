"""The split stage. Later tasks get only the part that they may see."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.settings import SPLITS, SplitSettings
from lesionforge.data.splitting.near_duplicates import near_pairs, picture_hashes
from lesionforge.data.splitting.split import assign_folds, assign_splits, read_split_file
from lesionforge.pipeline.engine.frames import read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json
from lesionforge.pipeline.plan.members import in_fold

_MANIFEST = ["image_id", "path", "label", "group", "split"]
_STORED = ["row", "digest"]


def split_images(
    job: Job, usable_path: Path, split: SplitSettings, split_file_path: Path | None = None
) -> None:
    table = read_frame(usable_path)
    if split_file_path:
        given = read_split_file(split_file_path, table)
    else:
        given = table["split"] if split.keep_given else pd.Series("", table.index)
    units = table.assign(group=table["digest"]) if split.by == "image" else table
    table["split"] = assign_splits(units, given, split)
    if split.folds:
        test = table["split"] == "test"
        table["split"] = table["split"].where(test, "train")
        table["fold"] = assign_folds(units[~test], split).reindex(table.index, fill_value=0)

    parts = _parts(table, split.folds)
    _write_tables(job, table, parts, ["fold"] if split.folds else [])
    sizes = {name: len(parts.get(in_fold(name, 1), parts.get(name, ()))) for name in SPLITS}
    write_json(job.out / "sizes.json", sizes)
    warnings = [_shared_lesions(table)] if split.by == "image" else []
    write_json(job.out / "warnings.json", warnings)
    how = "As given" if (given != "").any() else f"By {split.by}, stratified"
    each = f", in the first of {split.folds} folds" if split.folds else ""
    job.say(
        f"{how}{each}: {', '.join(f'{name} {size:,}' for name, size in sizes.items())}.", *warnings
    )


def _parts(table: pd.DataFrame, folds: int) -> dict[str, pd.DataFrame]:
    parts = {name: table[table["split"] == name] for name in SPLITS}
    if folds:
        rest = parts.pop("train")
        parts["val"] = rest[rest["fold"] > 0].sort_values("fold", kind="stable")
        for fold in range(1, folds + 1):
            parts[in_fold("train", fold)] = rest[rest["fold"] != fold]
            parts[in_fold("val", fold)] = rest[rest["fold"] == fold]
    return parts


def _write_tables(
    job: Job, table: pd.DataFrame, parts: dict[str, pd.DataFrame], fold: list[str]
) -> None:
    for name, part in parts.items():
        columns = ["image_id", "label", "group", "source", *_STORED, *fold]
        write_frame(part.assign(source="real")[columns], job.out / f"{name}.json")
    test, own = parts["test"], table.columns.difference(_MANIFEST + _STORED + fold, sort=False)
    write_frame(test.assign(source="real")[["source", *_STORED]], job.out / "test_images.json")
    write_frame(test[["image_id", *own]], job.out / "test_facts.json")
    write_frame(table[["image_id", "label", "group", "split", *_STORED]], job.out / "usable.json")
    write_for_users(table[[*_MANIFEST, *fold, *own]], job.public("manifest.csv"))


def _shared_lesions(table: pd.DataFrame) -> str:
    train, test = (table["group"][table["split"] == name] for name in ("train", "test"))
    return (
        f"The split is by image, so the results are optimistic: {test.isin(train).sum():,} of "
        f"{len(test):,} test images show a lesion or patient that is also in training."
    )


def list_near_duplicates(job: Job, usable_path: Path, real_path: Path) -> None:
    """Listed and not merged: two different lesions can look nearly the same."""
    table = read_frame(usable_path)
    hashes = picture_hashes(Selection.of(open_pool(real_path), table["row"].to_numpy()))
    np.save(job.out / "hashes.npy", hashes)
    pairs = near_pairs(hashes)
    shown = table[["image_id", "label", "group", "split"]]
    pairs = pairs.join(shown, "first").join(shown.add_prefix("other_"), "second")
    pairs = pairs[pairs["group"] != pairs["other_group"]].drop(columns=["first", "second"])
    write_for_users(pairs, job.public("near_duplicates.csv"))
    crossing = (pairs["split"] != pairs["other_split"]).sum()
    note = (
        f"Pairs from different groups that look nearly the same: {len(pairs):,}; across the "
        f"split: {crossing:,}. See near_duplicates.csv, and give true copies one group."
    )
    notes = [note] if len(pairs) else []
    write_json(job.out / "findings.json", {"notes": notes, "crossing": int(crossing)})
    job.say(*notes)
