"""The compare stage around its members: each arm's training set, and the choice among them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lesionforge.data.balancing.sources import CONTROL, Arm, sources_with_stand_ins
from lesionforge.data.balancing.training_sets import build_training_set
from lesionforge.data.settings import BalanceSettings
from lesionforge.ensemble.choice import choose_arm
from lesionforge.ensemble.metrics import Floats
from lesionforge.pipeline.engine.frames import (
    group_numbers,
    label_numbers,
    read_frame,
    records,
    write_frame,
)
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report.member_results import MemberResults, grouped


def weigh_images(
    job: Job, train_path: Path, added: Mapping[str, Path], arm: Arm, balance: dict[str, Any]
) -> None:
    """`added` holds a table for each source that the arm draws from, in their order."""
    sources = [source.name for source in sources_with_stand_ins(arm)]
    tables = dict(zip(sources, map(read_frame, added.values()), strict=True))
    table = build_training_set(arm, read_frame(train_path), tables, BalanceSettings(**balance))
    write_frame(table, job.out / "training_set.json")


def choose(
    job: Job, member_files: Mapping[str, Path], val_path: Path, members: list[Member]
) -> None:
    if not members:
        write_json(job.out / "choice.json", {"arm": CONTROL, "evidence": []})
        return
    results, validation = MemberResults(member_files, members), read_frame(val_path)
    probabilities: dict[str, list[Floats]] = {
        arm: [results.mean(folds, "val") for folds in grouped(own, lambda m: m.seed).values()]
        for arm, own in results.by_arm.items()
    }
    labels = label_numbers(validation, results.classes)
    arm, evidence = choose_arm(probabilities, labels, group_numbers(validation), results.flagged)
    write_json(job.out / "choice.json", {"arm": arm, "evidence": records(evidence)})
    scores = ", ".join(f"{row.arm} {row.val_macro_auc:.3f}" for row in evidence.itertuples())
    job.say(f"Validation macro AUC: {scores}.", f"Chosen: {arm}.")
