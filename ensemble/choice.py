"""Choosing an arm on validation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import CONTROL
from lesionforge.ensemble.intervals import (
    HELPED,
    group_weights,
    groups_by_class,
    paired_effect,
    verdicts,
)
from lesionforge.ensemble.metrics import Floats, Labels, class_auc, mean_of_defined

Outputs = Mapping[str, Sequence[Floats]]
"""For each arm, each seed's probabilities."""


def choose_arm(
    sets: Mapping[str, Outputs], labels: Labels, groups: Labels, flagged: Collection[str]
) -> tuple[str, pd.DataFrame]:
    """Keep the control unless another arm clearly beats its macro AUC; also returns the evidence.

    Each of the named `sets` shows the validation images in one way, and the last of them
    decides. A `flagged` arm cannot win.
    """
    weights = group_weights(groups)

    def draws(seeds: Sequence[Floats]) -> Floats:
        return np.stack([mean_of_defined(class_auc(labels, seed, weights)) for seed in seeds])

    on_each = {name: {arm: draws(own[arm]) for arm in own} for name, own in sets.items()}
    *_, auc = on_each.values()
    rivals = [arm for arm in auc if arm != CONTROL]
    counts = groups_by_class(labels, groups)
    effects = [paired_effect(auc[arm] - auc[CONTROL], counts, counted=False) for arm in rivals]
    rows = [{"arm": CONTROL, "change": np.nan, "verdict": "control"}] + [
        {"arm": arm, **asdict(effect), "verdict": verdict}
        for arm, effect, verdict in zip(rivals, effects, verdicts(effects), strict=True)
    ]
    table = pd.DataFrame(rows).reindex(columns=["arm", "change", "low", "high", "verdict"])
    for place, (name, own) in enumerate(on_each.items(), 1):
        table.insert(place, f"{name}_macro_auc", [own[arm][:, 0].mean() for arm in table["arm"]])
    table["flagged"] = table["arm"].isin(flagged)
    winners = table[(table["verdict"] == HELPED) & ~table["flagged"]].sort_values("change")
    return (winners["arm"].iloc[-1] if len(winners) else CONTROL), table
