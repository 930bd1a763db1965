"""The way from unbalanced data to the final model, as steps that each have a control."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from ensemble.intervals import group_weights, paired_effect, verdicts
from ensemble.metrics import OVERALL_MEASURES, Floats, Labels, mean_of_defined, measure

ALL_CLASSES = ""
CLASS_MEASURES_COMPARED = ("recall", "precision", "f1")
OVERALL_MEASURES_COMPARED = ("balanced_accuracy", "macro_f1", "macro_auc")
EFFECT_COLUMNS = [
    *("step", "control", "label", "measure", "value", "seed_spread"),
    *("change", "low", "high", "p_value", "seeds", "verdict"),
]

Draws = dict[str, Floats]
"""Each measure's bootstrap draws, of which the first is the data as it is."""


@dataclass(frozen=True)
class Step:
    name: str
    control: str | None
    seeds: Sequence[Draws]
    like_for_like: bool = True
    """Whether it differs from its control in one thing, seed for seed."""


class Scorer:
    """Measures predictions for one split, always under the same draws, so that they pair up."""

    def __init__(self, classes: Sequence[str], labels: Labels, groups: Labels) -> None:
        self.classes, self.labels = list(classes), labels
        self._weights = group_weights(groups)
        self.cases = np.bincount(labels, minlength=len(classes))
        self.groups = [len(set(groups[labels == label])) for label in range(len(classes))]

    def __call__(self, probabilities: Floats, predicted: Labels | None = None) -> Draws:
        predicted = probabilities.argmax(1) if predicted is None else predicted
        return measure(self.labels, predicted, probabilities, self._weights)

    def effects(self, steps: Sequence[Step]) -> pd.DataFrame:
        """A row for each step, class and measure. Verdicts are corrected over the whole table."""
        by_name = {step.name: step for step in steps}
        cells = [(ALL_CLASSES, name, sum(self.groups)) for name in OVERALL_MEASURES_COMPARED] + [
            (label, name, groups)
            for label, groups in zip(self.classes, self.groups, strict=True)
            for name in CLASS_MEASURES_COMPARED
        ]
        rows, effects = [], {}
        for step in steps:
            for label, name, groups in cells:
                ours = self._pick(step, label, name)
                spread = ours[:, 0].std(ddof=1) if len(ours) > 1 else np.nan
                row = {"step": step.name, "control": step.control, "label": label, "measure": name}
                rows.append(row | {"value": ours[:, 0].mean(), "seed_spread": spread})
                if step.control:
                    theirs = self._pick(by_name[step.control], label, name)
                    if not step.like_for_like:
                        ours, theirs = (part.mean(0, keepdims=True) for part in (ours, theirs))
                    effects[len(rows) - 1] = paired_effect(
                        ours - theirs, groups, name != "macro_auc"
                    )
        for (row_number, effect), verdict in zip(
            effects.items(), verdicts(list(effects.values())), strict=True
        ):
            rows[row_number] |= asdict(effect) | {"verdict": verdict}
        return pd.DataFrame(rows).reindex(columns=EFFECT_COLUMNS)

    def with_intervals(self, draws: Draws) -> pd.DataFrame:
        """Every measure of one model, with the cases behind it and a 95% interval."""
        rows = []
        for name, values in draws.items():
            overall = name in OVERALL_MEASURES
            labels = [ALL_CLASSES] if overall else self.classes
            counts = [self.cases.sum()] if overall else self.cases
            for label, cases, column in zip(
                labels, counts, values.reshape(len(values), -1).T, strict=True
            ):
                low, high = np.quantile(column[1:], [0.025, 0.975])
                if high - low < 1e-9:  # all right or all wrong: the draws cannot vary
                    low = high = np.nan
                rows.append((label, name, cases, column[0], low, high))
        return pd.DataFrame(rows, columns=["label", "measure", "cases", "value", "low", "high"])

    def _pick(self, step: Step, label: str, name: str) -> Floats:
        values = np.stack([seed[name] for seed in step.seeds])
        return values if label == ALL_CLASSES else values[..., self.classes.index(label)]


def mean_draws(models: Sequence[Mapping[str, Floats]]) -> Draws:
    return {name: mean_of_defined(np.stack([m[name] for m in models]), 0) for name in models[0]}
