"""The ensemble stage: each arm's mean, its calibration, and the final predictions."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from data.balancing import class_mix
from data.settings import Arm
from data.tables import write_for_users
from ensemble.calibration import Calibration, average
from ensemble.settings import DecisionRule
from pipeline.frames import classes_of, label_numbers, read_frame
from pipeline.plan import Member
from pipeline.storage import write_json
from pipeline.tasks import Job


def uncalibrated(training_set: pd.DataFrame) -> Calibration:
    real = training_set["label"][training_set["source"] == "real"]
    prior = real.value_counts(normalize=True).sort_index()
    return Calibration(class_mix(training_set).tolist(), prior.tolist())


def combine(job: Job, members: list[Member], final_arm: Arm, decision: DecisionRule) -> None:
    parts = {split: read_frame(job.inputs[split]).assign(split=split) for split in ("val", "test")}
    calibrations = {}
    for arm in dict.fromkeys(member.arm for member in members):
        training_set = read_frame(job.inputs[f"training set {arm}"])
        classes = classes_of(training_set)
        means = {
            split: average(
                [np.load(job.inputs[f"{m.name} {split}.npy"]) for m in members if m.arm == arm]
            )
            for split in parts
        }
        calibration = uncalibrated(training_set).fitted(
            means["val"], label_numbers(parts["val"], classes)
        )
        calibrations[arm] = asdict(calibration)
        if arm == final_arm:
            probabilities = calibration.apply(np.concatenate(list(means.values())))
            table = pd.concat(parts.values(), ignore_index=True)[["image_id", "split", "label"]]
            table["predicted"] = np.array(classes)[calibration.decide(probabilities, decision)]
            columns = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes])
            write_for_users(pd.concat([table, columns], axis=1), job.public("predictions.csv"))
    write_json(job.out / "calibration.json", calibrations)
