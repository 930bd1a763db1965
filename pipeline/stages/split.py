"""The split stage. Later tasks get only the part that they may see."""

import numpy as np
import pandas as pd

from data.near_duplicates import near_pairs, picture_hashes
from data.selection import Selection
from data.settings import SPLITS, SplitSettings
from data.split import assign_folds, assign_splits, read_split_file
from data.store import open_pool
from data.tables import write_for_users
from pipeline.frames import read_frame, write_frame
from pipeline.members import in_fold
from pipeline.storage import write_json
from pipeline.tasks import Job

_MANIFEST = ["image_id", "path", "label", "group", "split"]
_STORED = ["row", "digest"]


def split_images(job: Job, split: SplitSettings) -> None:
    table = read_frame(job.inputs["usable"])
    if "split_file" in job.inputs:
        given = read_split_file(job.inputs["split_file"], table)
    else:
        given = table["split"] if split.keep_given else pd.Series("", table.index)
    units = table.assign(group=table["digest"]) if split.by == "image" else table
    table["split"] = assign_splits(units, given, split)

    own = table.columns.difference(_MANIFEST + _STORED, sort=False)
    test = table["split"] == "test"
    if split.folds:
        table["split"] = table["split"].where(test, "train")
        table["fold"] = assign_folds(units[~test], split).reindex(table.index, fill_value=0)
        parts = {"val": table[table["fold"] > 0].sort_values("fold", kind="stable")}
        for fold in range(1, split.folds + 1):
            parts[in_fold("train", fold)] = table[~test & (table["fold"] != fold)]
            parts[in_fold("val", fold)] = table[table["fold"] == fold]
    else:
        parts = {name: table[table["split"] == name] for name in ("train", "val")}
    parts["test"] = table[test]

    folds = ["fold"] * bool(split.folds)
    for name, part in parts.items():
        columns = ["image_id", "label", "group", "source", *_STORED, *folds]
        write_frame(part.assign(source="real")[columns], job.out / f"{name}.json")
    write_frame(
        table[test].assign(source="real")[["source", *_STORED]], job.out / "test_images.json"
    )
    write_frame(table[test][["image_id", *own]], job.out / "test_facts.json")
    write_frame(table[["image_id", "label", "group", "split", *_STORED]], job.out / "usable.json")
    write_for_users(table[[*_MANIFEST, *folds, *own]], job.public("manifest.csv"))
    sizes = {name: len(parts.get(in_fold(name, 1), parts.get(name, ()))) for name in SPLITS}
    write_json(job.out / "sizes.json", sizes)
    shared = table["group"][test].isin(table["group"][table["split"] == "train"]).sum()
    warnings = [
        f"The split is by image, so the results are optimistic: {shared:,} of {test.sum():,} test "
        "images show a lesion or patient that is also in training."
    ] * (split.by == "image")
    write_json(job.out / "warnings.json", warnings)
    how = "As given" if (given != "").any() else f"By {split.by}, stratified"
    each = f", in the first of {split.folds} folds" * bool(split.folds)
    job.say(
        f"{how}{each}: {', '.join(f'{name} {size:,}' for name, size in sizes.items())}.", *warnings
    )


def list_near_duplicates(job: Job) -> None:
    """Listed and not merged: two different lesions can look nearly the same."""
    table = read_frame(job.inputs["usable"])
    hashes = picture_hashes(Selection.of(open_pool(job.inputs["real"]), table["row"].to_numpy()))
    np.save(job.out / "hashes.npy", hashes)
    pairs = near_pairs(hashes)
    shown = table[["image_id", "label", "group", "split"]]
    pairs = pairs.join(shown, "first").join(shown.add_prefix("other_"), "second")
    pairs = pairs[pairs["group"] != pairs["other_group"]].drop(columns=["first", "second"])
    write_for_users(pairs, job.public("near_duplicates.csv"))
    crossing = (pairs["split"] != pairs["other_split"]).sum()
    notes = [
        f"Pairs from different groups that look nearly the same: {len(pairs):,}; across the "
        f"split: {crossing:,}. See near_duplicates.csv, and give true copies one group."
    ] * bool(len(pairs))
    write_json(job.out / "findings.json", {"notes": notes, "crossing": int(crossing)})
    job.say(*notes)
