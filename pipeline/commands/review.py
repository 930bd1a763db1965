"""`lesionforge review`."""

import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.pipeline.commands.paths import AnyPath, as_path, existing_file
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.review.decisions import apply
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.workers.local import local_workers


def review(run_folder: AnyPath, decisions: AnyPath | None = None) -> None:
    file = None if decisions is None else existing_file(decisions)
    run = Run.open(as_path(run_folder))
    plan, folder = run.plan(), run.folder.quoted
    if not plan.reviews:
        raise UserError("No arm of this run uses generated images, so there is nothing to review.")
    judged = [entry for gate in plan.gates if (entry := run.cache.entry(gate.judged))]
    if not judged:
        raise UserError(
            f"There are no samples to review yet. Run: lesionforge --out {folder} --until gate"
        )
    if file:
        with run.folder.claimed():
            samples = pd.concat(read_frame(entry.folder / "scores.json") for entry in judged)
            applied = apply(file, run.folder.decisions, samples)
        print(f"Recorded. {applied.holding:,} decisions now override the gate.")
        if applied.outdated:
            print(
                f"Passed over: {applied.outdated:,} that were applied before and have been changed "
                "since. To bring one back, decide it again on the current page."
            )
    report = run.folder.path / "report.html"
    had_report = report.exists()
    with local_workers() as workers:
        Run.open(run.folder.path).execute(workers, until="gate")
    if had_report and not report.exists():
        print(
            "The report was taken down, since it no longer holds for the kept samples. "
            f"For a new one: lesionforge --out {folder}"
        )
    if not file:
        print(f"To record decisions saved there: lesionforge review {folder} --apply FILE")
