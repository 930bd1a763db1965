"""Columns such as age, sex and site, as evidence that is added after the images have spoken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.data.errors import examples
from lesionforge.data.labels.subgroups import NOT_GIVEN, portable_levels
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.metrics import Floats, Labels

_WEIGHT = 0.5  # the picture shows some of the same, such as the site
_PRIOR_IMAGES = 20  # pull each class towards all classes, so that a rare one proves little


@dataclass(frozen=True)
class Metadata:
    evidence: dict[str, dict[str, list[float]]]
    """For each column and value, what it adds to the log odds of each class."""
    threshold: float | None = None
    """For malignancy, where any of it is known."""

    @classmethod
    def fit(cls, facts: pd.DataFrame, labels: Labels, classes: int) -> Metadata:
        """How much more often a class has each value than all images do."""
        evidence = {}
        for column in facts:
            values = portable_levels(facts[column]).to_numpy()
            counts = pd.crosstab(values, labels).drop(NOT_GIVEN, errors="ignore")
            counts = counts.reindex(columns=range(classes), fill_value=0)
            usual = (counts.sum(axis=1) / counts.sum(axis=None)).to_numpy()[:, None]
            shares = (counts + _PRIOR_IMAGES * usual) / (counts.sum() + _PRIOR_IMAGES)
            evidence[str(column)] = (_WEIGHT * np.log(shares / usual)).T.to_dict("list")
        return cls(evidence)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any] | None) -> Metadata | None:
        return cls(**fields) if fields else None

    @property
    def columns(self) -> Sequence[str]:
        return list(self.evidence)

    def applied(
        self, outputs: Floats, facts: pd.DataFrame, decider: Decider
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """The members' outputs, and where any value was known. The other rows stay as they were."""
        log_odds, is_known = np.zeros(outputs.shape[-2:]), np.zeros(len(facts), bool)
        for column in facts.columns.intersection(list(self.evidence)):
            values = portable_levels(facts[column])
            for value, evidence in self.evidence[column].items():
                log_odds[values == value] += evidence
            is_known |= values.isin(list(self.evidence[column])).to_numpy()
        # Calibration divides by its temperature, and brings the sum back to 1.
        return outputs * np.exp(decider.calibration.temperature * log_odds), is_known

    def unknown_values(self, facts: pd.DataFrame) -> list[str]:
        """A sentence for each column with values that training did not have."""
        lines = []
        for column in facts.columns.intersection(list(self.evidence)):
            known = list(self.evidence[column])
            if unknown := sorted(set(portable_levels(facts[column])) - {NOT_GIVEN, *known}):
                lines.append(
                    f"{column} has {examples(unknown)}, which counts as missing. "
                    f"The model knows {examples(known, 20)}."
                )
        return lines
