"""Which samples enter training: the gate proposes, and a person's decisions override it."""

from collections.abc import Mapping

import pandas as pd

from lesionforge.gan.settings import GateSettings

HELD_OUT_COPY = "copy of a held-out image"
"""A problem that no decision overrides: training on such a sample would spoil every score."""


def picked(samples: pd.DataFrame, settings: GateSettings) -> pd.Series:
    """Samples that pass their own checks and that `gate.pick` wants."""
    passing = samples["problem"] == ""
    if settings.pick == "all":
        return passing
    order = samples["class_probability" if settings.pick == "hard" else "spread_rank"]
    ranks = order.where(passing).groupby(samples["label"]).rank(method="first", pct=True)
    return ranks <= 0.5


def kept(
    samples: pd.DataFrame, class_verdicts: Mapping[str, str], sample_decisions: Mapping[str, str]
) -> pd.Series:
    """A decision on a sample comes first; otherwise it must be `picked` in a class that is kept."""
    by_default = samples["picked"] & (samples["label"].map(class_verdicts) == "keep")
    decided = samples["image_id"].map(sample_decisions)
    wanted = (decided == "keep") | (by_default & (decided != "reject"))
    return wanted & (samples["problem"] != HELD_OUT_COPY)
