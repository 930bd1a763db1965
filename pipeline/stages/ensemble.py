"""The ensemble stage: each arm's mean, its calibration, and the final predictions."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import Arm
from lesionforge.data.labels.tables import write_for_users
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.settings import DecisionRule
from lesionforge.pipeline.engine.frames import group_numbers, label_numbers, read_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report.member_results import MemberResults


def combine(
    job: Job,
    member_files: Mapping[str, Path],
    val_path: Path,
    test_path: Path,
    malignant_path: Path,
    members: list[Member],
    final_arm: Arm,
    decision: DecisionRule,
    sensitivity: float,
) -> None:
    results, malignant = MemberResults(member_files, members), read_json(malignant_path)
    paths = {"val": val_path, "test": test_path}
    parts = {split: read_frame(path).assign(split=split) for split, path in paths.items()}
    labels, deciders = label_numbers(parts["val"], results.classes), {}
    groups = group_numbers(parts["val"])
    for arm, own in results.by_arm.items():
        mean = results.mean(own, "val")
        calibration = results.uncalibrated(arm).fitted(mean, labels)
        decider = Decider(results.classes, calibration, decision, malignant)
        deciders[arm] = decider.with_threshold(mean, labels, groups, sensitivity)
    write_json(job.out / "deciders.json", {arm: asdict(d) for arm, d in deciders.items()})

    held_out = pd.concat(parts.values(), ignore_index=True)[["image_id", "split", "label"]]
    means = np.concatenate([results.mean(results.by_arm[final_arm], split) for split in parts])
    table = pd.concat([held_out, deciders[final_arm].table(means)], axis=1)
    write_for_users(table, job.public("predictions.csv"))
