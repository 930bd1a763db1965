"""The compare stage around its members: each arm's training set, and the choice among them."""

from typing import Any

from data.balancing import build_training_set
from data.settings import CONTROL, Arm, BalanceSettings
from ensemble.choice import choose_arm
from ensemble.metrics import Floats
from pipeline.frames import (
    group_numbers,
    label_numbers,
    read_frame,
    records,
    write_frame,
)
from pipeline.members import Member
from pipeline.stages.member_results import MemberResults, grouped
from pipeline.storage import write_json
from pipeline.tasks import Job


def weigh_images(job: Job, arm: Arm, balance: dict[str, Any]) -> None:
    tables = {name: read_frame(path) for name, path in job.inputs.items()}
    table = build_training_set(
        arm, tables["train"], tables.get("bank"), tables.get("kept"), BalanceSettings(**balance)
    )
    write_frame(table, job.out / "training_set.json")


def choose(job: Job, members: list[Member]) -> None:
    if not members:
        write_json(job.out / "choice.json", {"arm": CONTROL, "evidence": []})
        return
    results, validation = MemberResults(job.inputs, members), read_frame(job.inputs["val"])
    probabilities: dict[str, list[Floats]] = {
        arm: [results.mean(folds, "val") for folds in grouped(own, lambda m: m.seed).values()]
        for arm, own in results.by_arm.items()
    }
    labels = label_numbers(validation, results.classes)
    arm, evidence = choose_arm(probabilities, labels, group_numbers(validation), results.flagged)
    write_json(job.out / "choice.json", {"arm": arm, "evidence": records(evidence)})
    scores = ", ".join(f"{row.arm} {row.val_macro_auc:.3f}" for row in evidence.itertuples())
    job.say(f"Validation macro AUC: {scores}.", f"Chosen: {arm}.")
