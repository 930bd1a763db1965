"""A finished member's probabilities for every image of a pool."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.ensemble.committee import Committee
from lesionforge.nets.settings import Precision
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report.member_results import MemberResults
from lesionforge.pipeline.stages.training_job import own_compute


def predict_pool(
    job: Job,
    member_files: Mapping[str, Path],
    pool_path: Path,
    member: Member,
    precision: Precision,
    threads: int,
    views: int | None = None,
) -> None:
    stored = MemberResults(member_files, [member]).stored(member)
    committee = Committee([stored], own_compute(job.device, precision, threads), views)
    images = Selection.of(open_pool(pool_path))
    (outputs,) = committee.outputs(images, job.counter(len(images), "predicting"))
    np.save(job.out / "outputs.npy", outputs)
