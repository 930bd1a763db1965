"""The way from unbalanced data to the final model, as steps that each have a control."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from lesionforge.ensemble.intervals import paired_effect, verdicts
from lesionforge.ensemble.metrics import Floats, mean_of_defined
from lesionforge.ensemble.scoring import ALL_CLASSES, Draws, Scorer

MAIN_MEASURE = "balanced_accuracy"
CLASS_MEASURES_COMPARED = ("recall", "precision", "f1")
OVERALL_MEASURES_COMPARED = (MAIN_MEASURE, "macro_f1", "macro_auc")
EFFECT_COLUMNS = [
    *("step", "control", "label", "measure", "value", "seed_spread", "change", "low", "high"),
    *("least_seed_change", "most_seed_change", "p_value", "seeds", "verdict"),
]


@dataclass(frozen=True)
class Step:
    name: str
    control: str | None
    seeds: Sequence[Draws]
    like_for_like: bool = True
    """Whether it differs from its control in one thing, seed for seed."""


def effects(score: Scorer, steps: Sequence[Step]) -> pd.DataFrame:
    """A row for each step, class and measure.

    Verdicts are corrected within two families: the steps' main measure, and all else.
    """

    def pick(step: Step, label: str, name: str) -> Floats:
        column = ... if label == ALL_CLASSES else (..., score.classes.index(label))
        return np.stack([seed[name][column] for seed in step.seeds])

    by_name = {step.name: step for step in steps}
    cells = [(ALL_CLASSES, name, score.groups) for name in OVERALL_MEASURES_COMPARED] + [
        (label, name, groups)
        for label, groups in zip(score.classes, score.groups, strict=True)
        for name in CLASS_MEASURES_COMPARED
    ]
    rows, tested = [], []
    for step in steps:
        for label, name, groups in cells:
            ours = pick(step, label, name)
            row: dict[str, object] = {"step": step.name, "control": step.control}
            row |= {"label": label, "measure": name}
            row |= {"value": ours[:, 0].mean(), "seed_spread": pd.Series(ours[:, 0]).std()}
            rows.append(row)
            if step.control:
                theirs = pick(by_name[step.control], label, name)
                if not step.like_for_like:
                    ours, theirs = (part.mean(0, keepdims=True) for part in (ours, theirs))
                changes = ours - theirs
                tested.append((row, paired_effect(changes, groups, name != "macro_auc")))
                if len(changes) > 1:
                    row["least_seed_change"] = changes[:, 0].min()
                    row["most_seed_change"] = changes[:, 0].max()
    for main in (True, False):
        family = [
            (row, effect) for row, effect in tested if (row["measure"] == MAIN_MEASURE) == main
        ]
        for (row, effect), verdict in zip(family, verdicts([e for _, e in family]), strict=True):
            row |= asdict(effect) | {"verdict": verdict}
    return pd.DataFrame(rows).reindex(columns=EFFECT_COLUMNS)


def mean_draws(models: Sequence[Mapping[str, Floats]]) -> Draws:
    return {name: mean_of_defined(np.stack([m[name] for m in models]), 0) for name in models[0]}
