"""The compare stage around its members: each arm's training set, and the choice among them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lesionforge.data.balancing.sources import CONTROL, Arm, sources_with_stand_ins
from lesionforge.data.balancing.training_sets import build_training_set
from lesionforge.data.settings import BalanceSettings
from lesionforge.ensemble.choice import Outputs, choose_arm
from lesionforge.pipeline.engine.frames import (
    group_numbers,
    label_numbers,
    read_frame,
    records,
    write_frame,
)
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report.imported import saw_held_out_images
from lesionforge.pipeline.report.member_results import MemberResults, grouped
from lesionforge.pipeline.report.words import step_name

_SET_NAMES = {"val": "Validation macro AUC", "other_cameras": "Under changes of camera"}


def weigh_images(
    job: Job, train_path: Path, added: Mapping[str, Path], arm: Arm, balance: dict[str, Any]
) -> None:
    """`added` holds a table for each source that the arm draws from, in their order."""
    sources = [source.name for source in sources_with_stand_ins(arm)]
    tables = dict(zip(sources, map(read_frame, added.values()), strict=True))
    table = build_training_set(arm, read_frame(train_path), tables, BalanceSettings(**balance))
    write_frame(table, job.out / "training_set.json")


def choose(
    job: Job,
    member_files: Mapping[str, Path],
    val_path: Path,
    members: list[Member],
    other_cameras: Mapping[str, Path] | None = None,
    imported: Mapping[str, Path] | None = None,
) -> None:
    if not members:
        write_json(job.out / "choice.json", {"arm": CONTROL, "evidence": []})
        return
    results, validation = MemberResults(member_files, members), read_frame(val_path)
    sets = {"val": _by_arm_and_seed(results)}
    if other_cameras:
        changed = {f"{m.name} val.npy": other_cameras[f"{m.name} other cameras"] for m in members}
        sets["other_cameras"] = _by_arm_and_seed(MemberResults(changed, members))
    labels = label_numbers(validation, results.classes)
    findings = map(read_json, (imported or {}).values())
    flagged = [*results.flagged, *(own["name"] for own in findings if saw_held_out_images(own))]
    arm, evidence = choose_arm(sets, labels, group_numbers(validation), flagged)
    write_json(job.out / "choice.json", {"arm": arm, "evidence": records(evidence)})
    lines = []
    for name in sets:
        auc = evidence.set_index("arm")[f"{name}_macro_auc"]
        scores = ", ".join(f"{step_name(each)} {value:.3f}" for each, value in auc.items())
        lines.append(f"{_SET_NAMES[name]}: {scores}.")
    job.say(*lines, f"The comparison picks {step_name(arm)}.")


def _by_arm_and_seed(results: MemberResults) -> Outputs:
    return {
        arm: [results.mean(folds, "val") for folds in grouped(own, lambda m: m.seed).values()]
        for arm, own in results.by_arm.items()
    }
