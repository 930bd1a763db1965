"""95% intervals for the measures of one model, which hold also where a class has few lesions.

A bootstrap knows only what it has seen: three lesions that were all found never vary. So the lower
bound's draws get one more group, on which the model fails, and the upper bound's get one on which
it succeeds. For a share of single images, that is Clopper and Pearson's interval.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lesionforge.data.seeds import derive_rng
from lesionforge.ensemble.metrics import Floats, Labels

Range = tuple[Floats, Floats]
"""What stands for the lower bound, and what stands for the upper."""


@dataclass(frozen=True)
class _Basis:
    """The images that a measure rests on, class by class."""

    weight: Floats
    """(draws, classes)"""
    images: Floats
    group_size: Floats
    """Of the group in which an image lies, on average."""

    @classmethod
    def of(cls, counts: Floats, weights: Floats) -> _Basis:
        """`counts` is (groups, classes), and `weights` is (draws, groups)."""
        images = counts.sum(0).clip(1)
        return cls(weights @ counts, images, np.square(counts).sum(0) / images)

    def stretched(self, draws: Floats, worst: Floats | float, mix: Floats | None) -> Range:
        """The draws with an unseen group that scores `worst`, and with one that scores 1.

        In a mean that weighs the classes by `mix`, their unseen groups would not all go one way.
        Each then counts in part, so that their effects add up as independent errors do.
        """
        part: Floats = np.ones(len(self.images))
        if mix is not None:
            effect = mix * self.group_size / self.images
            part = effect / max(float(np.linalg.norm(effect)), 1e-12)
        unseen = self.group_size * derive_rng("unseen group").gamma(part, size=draws.shape)
        share = unseen / (self.weight + unseen).clip(1e-300)
        return draws + share * (worst - draws), draws + share * (1 - draws)


def bounds(
    draws: Mapping[str, Floats], labels: Labels, predicted: Labels, groups: Labels, weights: Floats
) -> dict[str, Range]:
    """Of each measure in `draws`, which `metrics.measure` made with these bootstrap weights."""
    one_hot = np.eye(draws["recall"].shape[1], dtype=bool)
    is_case, is_call = one_hot[labels], one_hot[predicted]
    of_groups = weights[:, np.unique(groups, return_index=True)[1]]

    def counts(chosen: NDArray[np.bool_]) -> Floats:
        return np.stack([np.bincount(groups, column) for column in chosen.T], axis=1)

    own, others = counts(is_case), counts(~is_case)
    own_are_fewer = (own > 0).sum(0) <= (others > 0).sum(0)
    cases, rest, calls, cases_or_calls, smaller_side, everything = (
        _Basis.of(table, of_groups)
        for table in (
            own,
            others,
            counts(is_call),
            counts(is_case | is_call),
            np.where(own_are_fewer, own, others),
            own.sum(1, keepdims=True),
        )
    )

    def recall(mix: Floats | None = None) -> Range:
        return cases.stretched(draws["recall"], 0, mix)

    def f1(mix: Floats | None = None) -> Range:
        # F1 is no share, but it rises with the share of hits among the cases and the calls.
        low, high = cases_or_calls.stretched(draws["f1"] / (2 - draws["f1"]), 0, mix)
        return 2 * low / (1 + low), 2 * high / (1 + high)

    def auc(mix: Floats | None = None) -> Range:
        # A missed lesion still ranks somewhere among the others: for a good model, by chance.
        return smaller_side.stretched(draws["auc"], draws["auc"] / 2, mix)

    present = own.any(0).astype(float)
    stretched = {
        "recall": recall(),
        "precision": calls.stretched(draws["precision"], 0, None),
        "f1": f1(),
        "specificity": rest.stretched(draws["specificity"], 0, None),
        "auc": auc(),
        "accuracy": everything.stretched(draws["accuracy"][:, None], 0, None),
        "balanced_accuracy": _mean(recall(present), present),
        "macro_f1": _allowing_for_bias(_mean(f1(present), present), draws["macro_f1"]),
        "weighted_f1": _mean(f1(own.sum(0)), cases.weight),
        "macro_auc": _mean(auc(present), present),
    }
    return {name: _quantiles(stretched[name], values[0]) for name, values in draws.items()}


def _mean(draws: Range, mix: Floats) -> Range:
    """Over the classes that have cases."""
    shares = mix / mix.sum(-1, keepdims=True)
    low, high = ((side * shares).sum(1, where=shares > 0, keepdims=True) for side in draws)
    return low, high


def _allowing_for_bias(stretched: Range, plain: Floats) -> Range:
    """A small class's F1 is too low on average, and a mean over many classes keeps that error.

    The draws lie below the value by about as much as the value lies below the truth.
    """
    low, high = stretched
    return low, high + 2 * max(0.0, plain[0] - plain[1:].mean())


def _quantiles(draws: Range, value: Floats) -> Range:
    """The first draw is the data as it is."""
    low, high = np.quantile(draws[0][1:], 0.025, axis=0), np.quantile(draws[1][1:], 0.975, axis=0)
    return np.minimum(low, value).clip(0, 1), np.maximum(high, value).clip(0, 1)
