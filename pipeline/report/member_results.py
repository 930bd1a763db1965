"""What finished members left, as a later task reads it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import Arm
from lesionforge.data.balancing.training_sets import class_mix, source_reveals_class
from lesionforge.ensemble.calibration import Calibration, average
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.metrics import Floats
from lesionforge.ensemble.stored import StoredMember
from lesionforge.pipeline.engine.frames import classes_of, read_frame
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.plan.members import Member


def grouped[Key: Hashable](
    members: Sequence[Member], key: Callable[[Member], Key]
) -> dict[Key, list[Member]]:
    groups: dict[Key, list[Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups


def read_deciders(path: Path) -> dict[Arm, Decider]:
    return {arm: Decider.from_json(fields) for arm, fields in read_json(path).items()}


class MemberResults:
    def __init__(self, files: Mapping[str, Path], members: Sequence[Member]) -> None:
        """`files` is the group that the plan's `files_of` makes."""
        self._files, self.members = files, list(members)
        self.by_arm = grouped(members, lambda member: member.arm)

    def file(self, member: Member, name: str) -> Path:
        return self._files[f"{member.name} {name}"]

    def stored(self, member: Member) -> StoredMember:
        bodies = [path for n, path in self._files.items() if n.startswith(f"{member.name} body ")]
        return StoredMember(member.backbone, self.file(member, "weights.safetensors"), bodies)

    def output(self, member: Member, split: str = "test") -> Floats:
        return np.load(self.file(member, f"{split}.npy"))

    def mean(self, members: Sequence[Member], split: str = "test") -> Floats:
        """On validation, each fold's members speak for the images that they did not train on."""
        parts = grouped(members, lambda member: member.fold if split == "val" else 0)
        means = [average([self.output(m, split) for m in parts[fold]]) for fold in sorted(parts)]
        return np.concatenate(means)

    @cached_property
    def sets(self) -> dict[Arm, list[pd.DataFrame]]:
        """Each arm's training set, for each fold."""
        return {
            arm: [read_frame(self._files[n]) for n in dict.fromkeys(m.training_set for m in own)]
            for arm, own in self.by_arm.items()
        }

    @cached_property
    def classes(self) -> list[str]:
        return classes_of(read_frame(self._files[self.members[0].training_set]))

    @cached_property
    def flagged(self) -> list[Arm]:
        return [arm for arm, sets in self.sets.items() if any(map(source_reveals_class, sets))]

    def uncalibrated(self, arm: Arm) -> Calibration:
        return uncalibrated(self.sets[arm])


def uncalibrated(training_sets: Sequence[pd.DataFrame]) -> Calibration:
    """Knows only the class mix of these sets, and that of their real images."""
    table = pd.concat(training_sets)
    prior = table["label"][table["source"] == "real"].value_counts(normalize=True).sort_index()
    return Calibration((class_mix(table) / len(training_sets)).tolist(), prior.tolist())
