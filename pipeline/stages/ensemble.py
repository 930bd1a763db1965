"""The ensemble stage: each arm's mean, its calibration, and the final predictions."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from data.settings import Arm
from data.tables import write_for_users
from ensemble.decision import Decider
from ensemble.settings import DecisionRule
from pipeline.frames import label_numbers, read_frame
from pipeline.members import Member
from pipeline.stages.member_results import MemberResults
from pipeline.storage import read_json, write_json
from pipeline.tasks import Job


def combine(
    job: Job, members: list[Member], final_arm: Arm, decision: DecisionRule, sensitivity: float
) -> None:
    results, malignant = MemberResults(job.inputs, members), read_json(job.inputs["malignant"])
    parts = {split: read_frame(job.inputs[split]).assign(split=split) for split in ("val", "test")}
    labels, deciders = label_numbers(parts["val"], results.classes), {}
    for arm, own in results.by_arm.items():
        mean = results.mean(own, "val")
        calibration = results.uncalibrated(arm).fitted(mean, labels)
        decider = Decider(results.classes, calibration, decision, malignant)
        deciders[arm] = decider.with_threshold(mean, labels, sensitivity)
    write_json(job.out / "deciders.json", {arm: asdict(d) for arm, d in deciders.items()})

    held_out = pd.concat(parts.values(), ignore_index=True)[["image_id", "split", "label"]]
    means = np.concatenate([results.mean(results.by_arm[final_arm], split) for split in parts])
    table = pd.concat([held_out, deciders[final_arm].table(means)], axis=1)
    write_for_users(table, job.public("predictions.csv"))
