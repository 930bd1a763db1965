"""How far to adapt a model to local labels: each degree is tried by grouped cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lesionforge.ensemble.calibration import average
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.local_fit import Allowed, Layer, fit_calibration, fit_layer
from lesionforge.ensemble.metrics import Floats, Labels

BEFORE, THRESHOLD, CALIBRATION, HEAD = "as it was", "threshold", "calibration", "head"
Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class Local:
    labels: Labels
    """Among the decider's `classes`, which may merge the model's."""
    allowed: Allowed
    groups: Labels
    folds: Labels

    def splits(self) -> Iterator[tuple[Rows, Rows]]:
        return ((self.folds != fold, self.folds == fold) for fold in np.unique(self.folds))


@dataclass(frozen=True)
class Degree:
    """One degree of adaptation, and its answers for images that it had not learnt from."""

    name: str
    decider: Decider
    """Fitted to all local images."""
    probabilities: Floats
    predicted: Labels
    above_threshold: Rows


def degrees(
    decider: Decider, mean: Floats, members: Sequence[tuple[Layer, Tensor]], local: Local
) -> list[Degree]:
    """From the least change to the most. `members` has each last layer and its inputs."""
    tried = [_tried(name, decider, mean, local) for name in (BEFORE, THRESHOLD, CALIBRATION)]
    if members:
        held_out = np.empty_like(mean)
        for rest, own in local.splits():
            learnt, unseen = torch.tensor(rest), torch.tensor(own)
            outputs = []
            for layer, inputs in members:
                fitted = fit_layer(
                    layer, inputs[:, learnt], local.allowed[rest], decider.calibration
                )
                outputs.append(fitted.probabilities(inputs[:, unseen]))
            held_out[own] = average(outputs)
        tried.append(_tried(HEAD, decider, held_out, local))
    return [degree for degree in tried if degree.name != THRESHOLD or decider.threshold is not None]


def chosen(tried: Sequence[Degree], local: Local) -> Degree:
    """The lowest log loss, of those that beat the model's own by more than a standard error."""

    def by_group(degree: Degree) -> Floats:
        own = degree.probabilities[np.arange(len(local.labels)), local.labels]
        return np.bincount(local.groups, -np.log(own.clip(1e-12))) / np.bincount(local.groups)

    def clearly_helps(degree: Degree) -> bool:
        gain = by_group(tried[0]) - by_group(degree)
        return bool(gain.mean() > gain.std(ddof=1) / np.sqrt(len(gain)))

    least = next((degree for degree in tried if degree.name == THRESHOLD), tried[0])
    return min(filter(clearly_helps, tried), key=lambda d: by_group(d).mean(), default=least)


def _tried(name: str, decider: Decider, mean: Floats, local: Local) -> Degree:
    probabilities = np.empty((len(mean), len(decider.classes)))
    predicted, above = np.empty(len(mean), np.intp), np.empty(len(mean), bool)
    for rest, own in local.splits():
        fitted = _fitted(name, decider, mean, local, rest)
        probabilities[own], predicted[own] = fitted.decide(mean[own])
        above[own] = fitted.malignancy(mean[own]) >= (fitted.threshold or 0)
    everything = np.ones(len(mean), bool)
    return Degree(
        name, _fitted(name, decider, mean, local, everything), probabilities, predicted, above
    )


def _fitted(name: str, decider: Decider, mean: Floats, local: Local, rows: Rows) -> Decider:
    if name in (CALIBRATION, HEAD):
        calibration = fit_calibration(mean[rows], local.allowed[rows], decider.calibration)
        decider = replace(decider, calibration=calibration)
    if name == BEFORE or decider.wanted_sensitivity is None:
        return decider
    # A label's classes are all malignant or all benign, so any of them stands for it.
    classes = local.allowed[rows].argmax(1)
    return decider.with_threshold(
        mean[rows], classes, local.groups[rows], decider.wanted_sensitivity
    )
