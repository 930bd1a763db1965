"""From the members' mean to what the final model says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.ensemble.calibration import Calibration, average
from lesionforge.ensemble.flags import DISAGREE, UNLIKE, Flags
from lesionforge.ensemble.metrics import Floats, Labels
from lesionforge.ensemble.settings import DecisionRule
from lesionforge.ensemble.threshold import groups_needed, highest_threshold

AGREEMENT = 0.75


@dataclass(frozen=True)
class Decider:
    model_classes: list[str]
    calibration: Calibration
    rule: DecisionRule
    malignant: list[str] = field(default_factory=list)
    wanted_sensitivity: float | None = None
    threshold: float | None = None
    merge: dict[str, str] = field(default_factory=dict)
    """For data with coarser labels: the class under which each of the model's is reported."""
    threshold_groups: int | None = None
    """The malignant patients or lesions behind the threshold. Format 1 did not count them."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Decider:
        return cls(**{**fields, "calibration": Calibration(**fields["calibration"])})

    @property
    def classes(self) -> list[str]:
        return sorted({self.merge.get(name, name) for name in self.model_classes})

    def with_threshold(
        self, mean: Floats, labels: Labels, groups: Labels, sensitivity: float
    ) -> Decider:
        """The highest threshold that will find this share of new malignant cases, on average."""
        malignant = self._is_malignant[labels]
        if not malignant.any():
            return self
        scores, groups = self.malignancy(mean)[malignant], groups[malignant]
        threshold, count = highest_threshold(scores, groups, sensitivity), len(np.unique(groups))
        if count < groups_needed(sensitivity):
            # The lowest of a few scores can lie near 1. Let any evidence for malignancy count.
            threshold = min(threshold, float(self._is_malignant @ np.array(self.calibration.prior)))
        return replace(
            self, wanted_sensitivity=sensitivity, threshold=threshold, threshold_groups=count
        )

    def merged(self, probabilities: Floats) -> Floats:
        return probabilities @ self._membership

    def decide(self, mean: Floats) -> tuple[Floats, Labels]:
        """Calibrated probabilities of `classes`, and the class that the rule names."""
        calibrated = self.merged(self.calibration.apply(mean))
        prior = self.merged(np.array(self.calibration.prior)).tolist()
        return calibrated, replace(self.calibration, prior=prior).decide(calibrated, self.rule)

    def leading_class(self, mean: Floats) -> Labels:
        """Of the model's own classes, the one that does most for the decision."""
        return (self._membership.T[self.decide(mean)[1]] * (mean + 1e-12)).argmax(1)

    def malignancy(self, mean: Floats) -> Floats:
        return self.calibration.apply(mean)[:, self._is_malignant].sum(1)

    def malignant_among_classes(self) -> NDArray[np.bool_] | None:
        """`None` where it is not known, or where a merged class holds both kinds."""
        share = self.merged(self._is_malignant.astype(float)) / self._membership.sum(0)
        return share == 1 if self.malignant and np.isin(share, (0, 1)).all() else None

    def table(self, mean: Floats) -> pd.DataFrame:
        calibrated, predicted = self.decide(mean)
        table = pd.DataFrame(calibrated, columns=[f"p_{name}" for name in self.classes])
        table.insert(0, "predicted", np.array(self.classes)[predicted])
        return table

    def flags(
        self, members: Sequence[Floats], strangeness: Floats, faults: Flags | None = None
    ) -> pd.Series:
        """Why a person should look again; empty where there is no reason."""
        decided = self.decide(average(members))[1]
        agreement = np.mean([self.decide(member)[1] == decided for member in members], axis=0)
        doubts = np.select([strangeness > 1, agreement < AGREEMENT], [UNLIKE, DISAGREE], "")
        return pd.Series(doubts if faults is None else np.where(faults == "", doubts, faults))

    @property
    def _is_malignant(self) -> NDArray[np.bool_]:
        return np.array([name in self.malignant for name in self.model_classes])

    @property
    def _membership(self) -> Floats:
        classes = self.classes
        positions = [classes.index(self.merge.get(name, name)) for name in self.model_classes]
        return np.eye(len(classes))[positions]
