"""The gate stage's human part: the review page, and the decisions that were made on it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from lesionforge.data.balancing.sources import source_named
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.store import open_pool
from lesionforge.gan.selection import kept
from lesionforge.pipeline.engine.frames import read_frame, records, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.review.decisions import history as applied_so_far
from lesionforge.pipeline.review.decisions import stored


def keep_samples(job: Job, scores_path: Path, verdicts_path: Path, decisions_path: Path) -> None:
    samples, verdicts = read_frame(scores_path), read_frame(verdicts_path)
    generator = samples["generator"].iloc[0]
    decisions = stored(decisions_path, generator)
    on_classes, on_samples = (
        decisions[decisions["scope"] == scope].set_index("name")["decision"].to_dict()
        for scope in ("class", "sample")
    )
    verdicts["review"] = verdicts["label"].map(lambda label: on_classes.get(label, ""))
    automatic = dict(zip(verdicts["label"], verdicts["verdict"], strict=True))
    samples["kept"] = kept(samples, automatic | on_classes, on_samples)
    verdicts["kept"] = verdicts["label"].map(samples.groupby("label")["kept"].sum())

    columns = ["image_id", "label", "parent", "row", "digest"]
    write_frame(samples[samples["kept"]][columns], job.out / "kept.json")
    write_frame(verdicts, job.out / "verdicts.json")
    write_json(job.out / "decisions.json", records(decisions))
    shown = samples.drop(
        columns=["digest", "parent", "row", "nearest_row", "orientation", "spread_rank"]
    )
    write_for_users(
        shown.set_index("image_id").reset_index(), job.public("tables/gate_samples.csv")
    )

    lines = [
        f"{row.label}: {row.kept} of {row.samples} kept."
        + (f" {row.reason}" if row.verdict == "reject" else "")
        + (f" Review says: {row.review}." if row.review else "")
        for row in verdicts.itertuples()
    ]
    others = [path for path in decisions_path.glob("generator_*.csv") if path.stem != generator]
    if others and not job.public_folder:  # with folds, each has its own generator
        lines.append("Decisions about another generator's samples are stored, and do not apply.")
    job.say(*lines)


def write_page(
    job: Job,
    scores_path: Path,
    verdicts_path: Path,
    pool_path: Path,
    real_path: Path,
    decided_path: Path,
    decisions_path: Path,
    history: Mapping[str, Path],
    train_path: Path,
    drawn: bool,
    source: str,
    stand_in_path: Path | None = None,
    stand_in_pool_path: Path | None = None,
) -> None:
    from lesionforge.pipeline.review import page  # this needs torch

    real, pairs = open_pool(real_path), []
    if stand_in_path and stand_in_pool_path:
        made, pool = read_frame(stand_in_path), open_pool(stand_in_pool_path)
        pairs = page.beside_parents(made, pool, read_frame(train_path), real)
    samples, snapshots = read_frame(scores_path), []
    applied = applied_so_far(decisions_path, samples["generator"].iloc[0])
    applications = records(applied.value_counts(["scope", "name"], sort=False).reset_index())
    if history:
        snapshots = page.over_training(read_frame(history["snapshots"]), np.load(history["sheets"]))
    page.write_review_page(
        job.public("review.html"),
        page.samples_of(samples, open_pool(pool_path), real),
        read_frame(verdicts_path),
        {"applied": read_json(decided_path), "applications": applications},
        snapshots=snapshots,
        pairs=pairs,
        drawn=drawn,
        source=source_named(source),
    )
