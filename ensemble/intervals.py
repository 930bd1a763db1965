"""Paired 95% intervals that count both sources of chance: the groups drawn, and the seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from lesionforge.data.seeds import derive_rng
from lesionforge.ensemble.metrics import Floats, Labels

MIN_SEEDS = 3
HELPED, HURT, UNCLEAR, UNTESTED = "helped", "hurt", "no clear effect", "not tested"


def group_weights(groups: Labels) -> Floats:
    """(draws, cases) for a Bayesian bootstrap over groups. The first draw is the data as it is.

    Unlike resampling, it never loses a rare class from a draw.
    """
    draws = int(np.clip(2e7 // len(groups), 200, 1000))
    weights = derive_rng("bootstrap").exponential(size=(draws, groups.max() + 1))
    weights[0] = 1
    return np.asfortranarray(weights[:, groups])


def groups_by_class(labels: Labels, groups: Labels, classes: int = 0) -> Labels:
    pairs = np.unique(np.stack([labels, groups]), axis=1)
    return np.bincount(pairs[0], minlength=classes)


@dataclass(frozen=True)
class Effect:
    change: float
    low: float
    high: float
    p_value: float
    seeds: int


def paired_effect(changes: Floats, groups: int | Labels, counted: bool = True) -> Effect:
    """`changes` is (seeds, draws); `groups` is how many groups the measure rests on.

    For a mean over classes, give each class's groups: its rarest classes decide what it can tell.
    A `counted` measure moves in whole cases, so that a few agreeing cases show no spread at all.
    """
    seeds, mean = len(changes), changes.mean(0)
    counts = np.array([count for count in np.atleast_1d(groups) if count], float)
    if counts.sum() < 2 or not np.isfinite(mean).all():
        return Effect(float(mean[0]), np.nan, np.nan, np.nan, seeds)
    # What the draws cannot show of a class. Ranks vary sooner than counts do, so theirs fades fast.
    unseen = 1 / (counts + 1) if counted else 0.7 / (counts + 1) ** 1.5
    over_groups = mean[1:].var() + np.square(unseen / len(counts)).sum() + 1e-12
    over_seeds = changes[:, 0].var(ddof=1) / seeds if seeds > 1 else 0.0
    variance = over_groups + over_seeds
    # Welch and Satterthwaite's degrees of freedom. In a mean, a class of one group must have some.
    of_classes = over_groups * (1 / counts) / (1 / counts).sum()
    class_freedom = counts - 1 if len(counts) == 1 else counts + 2
    doubt = (of_classes**2 / class_freedom).sum() + over_seeds**2 / max(1, seeds - 1)
    freedom = variance**2 / doubt
    change, error = float(mean[0]), float(np.sqrt(variance))
    reach = float(stats.t.ppf(0.975, freedom)) * error
    p_value = float(2 * stats.t.sf(abs(change) / error, freedom))
    return Effect(change, change - reach, change + reach, p_value, seeds)


def verdicts(effects: Sequence[Effect]) -> list[str]:
    """Holm's correction: the chance of even one false "helped" or "hurt" is at most 5%."""
    testable = [i for i, e in enumerate(effects) if e.seeds >= MIN_SEEDS and np.isfinite(e.p_value)]
    result = [UNCLEAR if i in testable else UNTESTED for i in range(len(effects))]
    for rank, i in enumerate(sorted(testable, key=lambda i: effects[i].p_value)):
        if effects[i].p_value > 0.05 / (len(testable) - rank):
            break
        result[i] = HELPED if effects[i].change > 0 else HURT
    return result
