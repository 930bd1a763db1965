"""Every step of a run, scored on an outside set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lesionforge.data.balancing.sources import Arm
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.ensemble.committee import Committee
from lesionforge.ensemble.inspection import Inspector
from lesionforge.ensemble.novelty import Novelty
from lesionforge.ensemble.photo_limits import PhotoLimits
from lesionforge.pipeline.engine.frames import read_frame, records
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report import model_summary
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.member_results import MemberResults, read_deciders
from lesionforge.pipeline.report.step_scores import StepScores
from lesionforge.pipeline.stages.training_job import own_compute


def predict_set(
    job: Job, member_files: Mapping[str, Path], images_path: Path, pool_path: Path, member: Member
) -> None:
    """In float32, as `evaluate` does."""
    stored = MemberResults(member_files, [member]).stored(member)
    committee = Committee([stored], own_compute(job.device, "float32", job.threads))
    images = Selection.of(open_pool(pool_path), read_frame(images_path)["row"].to_numpy())
    (outputs,) = committee.outputs(images, job.counter(len(images), "predicting"))
    np.save(job.out / "outputs.npy", outputs)


def score_set(
    job: Job,
    member_files: Mapping[str, Path],
    outputs: Mapping[str, Path],
    cases_path: Path,
    findings_path: Path,
    pool_path: Path,
    deciders_path: Path,
    novelty_path: Path,
    name: str,
    members: list[Member],
    final_arm: Arm,
    means: Mapping[str, Sequence[str]],
    photo_limits_path: Path | None = None,
) -> None:
    as_test = {f"{member} test.npy": path for member, path in outputs.items()}
    files = MemberResults({**member_files, **as_test}, members)
    cases, findings = read_frame(cases_path), read_json(findings_path)
    novelty = Novelty.load(novelty_path, own_compute(job.device, "float32", job.threads))
    limits = PhotoLimits.from_json(read_json(photo_limits_path) if photo_limits_path else None)
    images = Selection.of(open_pool(pool_path), cases["row"].to_numpy())
    strangeness, faults = Inspector(novelty, limits)(images)
    final = Assessment(
        replace(read_deciders(deciders_path)[final_arm], merge=findings["classes"]),
        cases,
        [(m.backbone, files.output(m)) for m in files.by_arm[final_arm] if m.stage == "train"],
        strangeness=strangeness,
        faults=faults,
    )
    write_for_users(final.predictions(), job.public("predictions.csv"))

    scores = StepScores(files, final_arm, final, means)
    tables = {"final": final.final, "steps": scores.steps, "backbones": scores.backbones}
    if final.refused.any():
        tables["refusals"] = final.refusals
    found = {
        "name": name,
        "refused": int(final.refused.sum()),
        "summary": model_summary.sentences(final, name),
        "warnings": [*model_summary.warnings_about_images(final), *findings["warnings"]],
        "notes": findings["notes"],
        "tables": {key: records(table) for key, table in tables.items()},
    }
    write_json(job.out / "scores.json", found)
