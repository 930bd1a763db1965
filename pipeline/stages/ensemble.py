"""The ensemble stage: each arm's mean, its calibration, and the final predictions."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from data.balancing import class_mix
from data.settings import Arm
from data.tables import write_for_users
from ensemble.calibration import Calibration, average
from ensemble.metrics import Floats
from ensemble.settings import DecisionRule
from nets.settings import Precision
from pipeline.frames import classes_of, label_numbers, read_frame
from pipeline.plan import Member
from pipeline.storage import write_json
from pipeline.tasks import Job


def uncalibrated(training_set: pd.DataFrame) -> Calibration:
    real = training_set["label"][training_set["source"] == "real"]
    prior = real.value_counts(normalize=True).sort_index()
    return Calibration(class_mix(training_set).tolist(), prior.tolist())


def prediction_columns(
    mean: Floats, calibration: Calibration, classes: list[str], decision: DecisionRule
) -> pd.DataFrame:
    calibrated = calibration.apply(mean)
    table = pd.DataFrame(calibrated, columns=[f"p_{name}" for name in classes])
    table.insert(0, "predicted", np.array(classes)[calibration.decide(calibrated, decision)])
    return table


def combine(
    job: Job,
    members: list[Member],
    final_arm: Arm,
    decision: DecisionRule,
    image_size: int,
    precision: Precision,
) -> None:
    def files(arm: Arm, name: str) -> list[Path]:
        return [job.inputs[f"{member.name} {name}"] for member in members if member.arm == arm]

    def mean(arm: Arm, split: str) -> Floats:
        return average([np.load(file) for file in files(arm, f"{split}.npy")])

    parts = {split: read_frame(job.inputs[split]).assign(split=split) for split in ("val", "test")}
    sets = {member.arm: read_frame(job.inputs[f"training set {member.arm}"]) for member in members}
    classes = classes_of(sets[final_arm])
    labels = label_numbers(parts["val"], classes)
    calibrations = {arm: uncalibrated(sets[arm]).fitted(mean(arm, "val"), labels) for arm in sets}
    write_json(job.out / "calibration.json", {arm: asdict(c) for arm, c in calibrations.items()})

    held_out = pd.concat(parts.values(), ignore_index=True)[["image_id", "split", "label"]]
    means = np.concatenate([mean(final_arm, split) for split in parts])
    columns = prediction_columns(means, calibrations[final_arm], classes, decision)
    write_for_users(pd.concat([held_out, columns], axis=1), job.public("predictions.csv"))
    model = {
        "members": [file.parent.name for file in files(final_arm, "weights.safetensors")],
        "classes": classes,
        "image_size": image_size,
        "precision": precision,
        "calibration": asdict(calibrations[final_arm]),
        "decision": decision,
    }
    write_json(job.out / "model.json", model)
