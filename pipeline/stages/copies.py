"""The tasks of the split stage that find copies of one photograph, and list them."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.splitting.copies import find_copies
from lesionforge.data.splitting.fingerprints import Fingerprints
from lesionforge.data.splitting.near_duplicates import near_pairs
from lesionforge.pipeline.engine.frames import read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json


def search_store(job: Job, real_path: Path) -> None:
    """It reads no label, so that correcting one does not repeat the search."""
    images = Selection.of(open_pool(real_path))
    fingerprints = Fingerprints.of(images, threads=job.threads, on_done=job.counter(len(images)))
    fingerprints.save(job.out)
    copies = find_copies(images, fingerprints, job.threads, begin=job.counter)
    write_frame(copies, job.out / "copies.json")


def list_near_duplicates(
    job: Job, usable_path: Path, placed_path: Path, copies_path: Path, hashes_path: Path
) -> None:
    """Copies under different ids; and look-alikes, which may be two lesions and stay apart."""
    images = read_frame(usable_path).set_index("row")[["image_id", "label", "group"]]
    placed = read_frame(placed_path).set_index("row")
    images["split"] = placed["split"].reindex(images.index, fill_value="left out")

    copies = read_frame(copies_path).rename(columns={"agreement": "similarity"})
    alike = near_pairs(np.load(hashes_path)[placed.index])
    first, second = (placed.iloc[alike[side]] for side in ("first", "second"))
    alike = alike.assign(first=first.index, second=second.index)
    alike = alike[first["group"].to_numpy() != second["group"].to_numpy()]
    pairs = pd.concat([copies.assign(confirmed=True), alike.assign(confirmed=False)])
    pairs = pairs.astype({"first": int, "second": int}).join(images, "first", "inner")
    pairs = pairs.join(images.add_prefix("other_"), "second", "inner")
    pairs = pairs[pairs["group"] != pairs["other_group"]].drop(columns=["first", "second"])
    write_for_users(pairs, job.public("near_duplicates.csv"))

    unconfirmed = pairs[~pairs["confirmed"]]
    crossing = (unconfirmed["split"] != unconfirmed["other_split"]).sum()
    notes = []
    if len(unconfirmed):
        notes.append(
            "Pairs from different groups that look nearly the same, but are not confirmed as "
            f"copies: {len(unconfirmed):,}; across the split: {crossing:,}. See "
            "near_duplicates.csv, and give true copies one group."
        )
    if clashes := (pairs["confirmed"] & (pairs["label"] != pairs["other_label"])).sum():
        notes.append(f"Pairs of copies with two labels: {clashes:,}. See near_duplicates.csv.")
    write_json(job.out / "findings.json", {"notes": notes, "crossing": int(crossing)})
    job.say(*notes)
