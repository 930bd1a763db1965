"""Measures of predictions for one labelled set, with intervals over its groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lesionforge.ensemble.bounds import bounds
from lesionforge.ensemble.intervals import group_weights, groups_by_class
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
        self.groups = groups_by_class(labels, self._group, len(classes))
        self.all_groups = int(self._group.max()) + 1

    def __call__(self, probabilities: Floats, predicted: Labels | None = None) -> Draws:
        predicted = probabilities.argmax(1) if predicted is None else predicted
        return measure(self.labels, predicted, probabilities, self._weights)

    def with_intervals(self, probabilities: Floats, predicted: Labels) -> pd.DataFrame:
        """Every measure of one model, with the cases behind it and a 95% interval."""
        parts, draws = [], self(probabilities, predicted)
        limits = bounds(draws, self.labels, predicted, self._group, self._weights)
        for name, values in draws.items():
            overall, (low, high) = name in OVERALL_MEASURES, limits[name]
            part = {
                "label": [ALL_CLASSES] if overall else self.classes,
                "measure": name,
                "cases": self.cases.sum() if overall else self.cases,
                "value": values[0],
                "low": low,
                "high": high,
            }
            parts.append(pd.DataFrame(part))
        return pd.concat(parts, ignore_index=True)
