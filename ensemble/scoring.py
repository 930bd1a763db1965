"""Measures of predictions for one labelled set, with intervals over its groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lesionforge.ensemble.intervals import group_weights
from lesionforge.ensemble.metrics import OVERALL_MEASURES, Floats, Labels, measure

ALL_CLASSES = ""

Draws = dict[str, Floats]
"""Each measure's bootstrap draws, of which the first is the data as it is."""


class Scorer:
    """Always uses the same draws, so that the measures of two models pair up."""

    def __init__(self, classes: Sequence[str], labels: Labels, groups: Labels) -> None:
        self.classes, self.labels = list(classes), labels
        self._group = pd.factorize(groups)[0]
        self._weights = group_weights(self._group)
        self.cases = np.bincount(labels, minlength=len(classes))
        self.groups = self._groups_by(labels)
        self.all_groups = int(self._group.max()) + 1

    def __call__(self, probabilities: Floats, predicted: Labels | None = None) -> Draws:
        predicted = probabilities.argmax(1) if predicted is None else predicted
        return measure(self.labels, predicted, probabilities, self._weights)

    def with_intervals(self, probabilities: Floats, predicted: Labels) -> pd.DataFrame:
        """Every measure of one model, with the cases behind it and a 95% interval."""
        rarest = self.groups[self.groups > 0].min()
        behind = {
            "precision": self._groups_by(predicted),
            "specificity": self.all_groups - self.groups,
            **dict.fromkeys(["recall", "f1", "auc"], self.groups),
            **dict.fromkeys(["accuracy", "weighted_f1"], np.array([self.all_groups])),
        }
        parts = []
        for name, values in self(probabilities, predicted).items():
            draws, overall = values.reshape(len(values), -1), name in OVERALL_MEASURES
            low, high = np.quantile(draws[1:], [0.025, 0.975], axis=0)
            # Where every case went one way the draws cannot vary; Clopper and Pearson's bound can.
            reach = 1 - 0.025 ** (1 / np.maximum(1, behind.get(name, rarest)))
            flat, value = high - low < 1e-9, draws[0]
            part = {
                "label": [ALL_CLASSES] if overall else self.classes,
                "measure": name,
                "cases": self.cases.sum() if overall else self.cases,
                "value": value,
                "low": np.where(flat, value * (1 - reach), low),
                "high": np.where(flat, value + (1 - value) * reach, high),
            }
            parts.append(pd.DataFrame(part))
        return pd.concat(parts, ignore_index=True)

    def _groups_by(self, classes: Labels) -> Labels:
        pairs = np.unique(np.stack([classes, self._group]), axis=1)
        return np.bincount(pairs[0], minlength=len(self.classes))
