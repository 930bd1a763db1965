"""`lesionforge audit`: likely label errors and conflicting copies, worst first."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.images import Pixels, encode
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.splitting.groups import join_copies
from lesionforge.data.writing import spare_name, write_atomically
from lesionforge.ensemble.label_errors import suspects
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.frames import read_frame, records
from lesionforge.pipeline.pages.rendering import data_url, render
from lesionforge.pipeline.plan.audit_plan import audit_task
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.runs.side_work import done_beside, require_done

_PICTURED = 120


def audit(run_folder: AnyPath) -> list[str]:
    """Writes `audit.csv` and `audit.html` into the run, and changes no label."""
    run = Run.open(as_path(run_folder))
    plan, path, top = run.plan(), run.cache.path, run.folder.path
    require_done(run, plan.data.split)
    described = audit_task(plan)
    with done_beside(run, [described]):
        images = read_frame(path(plan.data.split["usable.json"]))
        # Test labels that were corrected where a model disagrees would flatter every model.
        table = images[images["split"] != "test"].reset_index(drop=True)
        table = table.join(suspects(np.load(path(described["features.npy"]), mmap_mode="r"), table))
        screened = read_frame(path(plan.data.screened["usable.parquet"]))
        conflicts = _conflicting_copies(screened, read_frame(path(plan.data.copies["copies.json"])))
        table = pd.concat([conflicts, table]).drop_duplicates("image_id")
        table = table.sort_values("score", ascending=False, kind="stable")
        _write(table, top, open_pool(path(plan.data.real)), not run.config.data)
    return [
        f"Ranked {len(table):,} images.",
        f"Copies of one photograph with different labels: {len(conflicts):,}.",
        f"Worst first: {top / 'audit.csv'}",
        f"With pictures: {top / 'audit.html'}",
    ]


def _conflicting_copies(table: pd.DataFrame, copies: pd.DataFrame) -> pd.DataFrame:
    photos = table.assign(photo=join_copies(table["digest"], table["row"], copies))[
        ["image_id", "label", "row", "photo"]
    ]
    photos = photos[photos.groupby("photo")["label"].transform("nunique") > 1]
    pairs = photos.merge(
        photos.drop_duplicates(["photo", "label"]), on="photo", suffixes=("", "_other")
    )
    pairs = pairs[pairs["label"] != pairs["label_other"]].drop_duplicates("image_id")
    return pairs.assign(suggested=pairs["label_other"], score=1.0, copy_of=pairs["image_id_other"])


def _write(table: pd.DataFrame, top: Path, store: Pixels, drawn: bool) -> None:
    file, columns = top / "audit.csv", ["image_id", "label", "suggested", "score"]
    earlier = file.read_bytes() if file.exists() else None
    write_for_users(table[columns], file)
    if earlier not in (None, file.read_bytes()):  # it may hold someone's notes
        write_atomically(spare_name(file), earlier or b"")
    shown = table.head(_PICTURED)
    rows = shown.reindex(columns=[*columns, "copy_of"]).assign(
        label=shown["label"].map(spelt_out),
        suggested=shown["suggested"].map(spelt_out),
        picture=[
            data_url(encode(store[row], "JPEG", quality=90), "image/jpeg") for row in shown["row"]
        ],
    )
    render("audit.html", top / "audit.html", rows=records(rows), images=len(table), drawn=drawn)
