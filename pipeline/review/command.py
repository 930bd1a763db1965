"""`lesionforge review`."""

from pathlib import Path

import pandas as pd

from data.errors import UserError
from pipeline.frames import read_frame
from pipeline.review.decisions import apply
from pipeline.run import Run
from pipeline.workers.local import local_workers


def review(run: Run, decisions: Path | None) -> None:
    plan, folder = run.plan(), run.folder.quoted
    if not plan.reviews:
        raise UserError("No arm of this run uses generated images, so there is nothing to review.")
    if not (judged := [e for fold in plan.folds.values() if (e := run.cache.entry(fold.gate))]):
        raise UserError(
            f"There are no samples to review yet. Run: lesionforge --out {folder} --until gate"
        )
    if decisions:
        with run.folder.claimed():
            samples = pd.concat(read_frame(entry.folder / "scores.json") for entry in judged)
            held = apply(decisions, run.folder.decisions, samples)
        print(f"Recorded. {len(held):,} decisions now override the gate.")
    with local_workers() as workers:
        Run.open(run.folder.path).execute(workers, until="gate")
    if not decisions:
        print(f"To record decisions saved there: lesionforge review {folder} --apply FILE")
