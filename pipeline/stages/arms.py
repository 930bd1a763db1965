"""The compare stage around its members: each arm's training set, and the choice among them."""

from typing import Any

import numpy as np

from data.balancing import build_training_set, source_reveals_class
from data.settings import CONTROL, Arm, BalanceSettings
from ensemble.choice import choose_arm
from pipeline.frames import (
    classes_of,
    group_numbers,
    label_numbers,
    read_frame,
    records,
    write_frame,
)
from pipeline.plan import Member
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
    sets = {member.arm: read_frame(job.inputs[f"training set {member.arm}"]) for member in members}
    probabilities: dict[str, list[Any]] = {
        arm: [np.load(job.inputs[f"{m.name} val.npy"]) for m in members if m.arm == arm]
        for arm in sets
    }
    validation = read_frame(job.inputs["val"])
    labels = label_numbers(validation, classes_of(sets[CONTROL]))
    flagged = [arm for arm, table in sets.items() if source_reveals_class(table)]
    arm, evidence = choose_arm(probabilities, labels, group_numbers(validation), flagged)
    write_json(job.out / "choice.json", {"arm": arm, "evidence": records(evidence)})
    scores = ", ".join(f"{row.arm} {row.val_macro_auc:.3f}" for row in evidence.itertuples())
    job.say(f"Validation macro AUC: {scores}.", f"Chosen: {arm}.")
