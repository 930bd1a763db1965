"""The split stage. Later tasks get only the part that they may see."""

import pandas as pd

from data.settings import SPLITS, SplitSettings
from data.split import assign_splits, read_split_file
from data.tables import write_for_users
from pipeline.frames import read_frame, write_frame
from pipeline.tasks import Job

_MANIFEST = ["image_id", "path", "label", "group", "split"]
_STORED = ["row", "digest"]


def split_images(job: Job, split: SplitSettings) -> None:
    table = read_frame(job.inputs["usable"])
    if "split_file" in job.inputs:
        given = read_split_file(job.inputs["split_file"], table)
    else:
        given = table["split"] if split.keep_given else pd.Series("", table.index)
    table["split"] = assign_splits(table, given, split)

    parts = {name: table[table["split"] == name].assign(source="real") for name in SPLITS}
    for name, part in parts.items():
        write_frame(
            part[["image_id", "label", "group", "source", *_STORED]], job.out / f"{name}.json"
        )
    write_frame(parts["test"][["source", *_STORED]], job.out / "test_images.json")
    write_frame(table[["label", "group", "split"]], job.out / "usable.json")
    own = table.columns.difference(_MANIFEST + _STORED, sort=False)
    write_for_users(table[[*_MANIFEST, *own]], job.public("manifest.csv"))
    sizes = ", ".join(f"{name} {len(part):,}" for name, part in parts.items())
    job.say(f"{'As given' if (given != '').any() else 'By group, stratified'}: {sizes}.")
