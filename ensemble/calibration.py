"""From the members' mean to probabilities that can be believed, and from those to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from lesionforge.ensemble.metrics import Floats, Labels, log_loss
from lesionforge.ensemble.settings import DecisionRule

_TEMPERATURES = (0.33, 3.0)  # a small, easy validation split would drive it towards 0
_PULL = 2.0  # towards the real mix, so that a few images cannot move it far


def average(members: Sequence[Floats]) -> Floats:
    return np.mean(members, axis=0)


def reliability(stated: Floats, happened: NDArray[np.bool_]) -> pd.DataFrame:
    """For each tenth of the probabilities that has images: what was said, and what was so."""
    bins = pd.DataFrame({"stated": stated, "observed": happened}).groupby(
        np.searchsorted(np.linspace(0, 1, 11)[1:-1], stated)
    )
    return bins.mean().assign(images=bins.size()).reset_index(drop=True)


@dataclass(frozen=True)
class Calibration:
    training_mix: list[float]
    """How often training drew each class."""
    prior: list[float]
    """The mix to put in its place: that of the real training images, until it is fitted."""
    temperature: float = 1.0

    def fitted(self, probabilities: Floats, labels: Labels) -> Calibration:
        """Fits the temperature, and how far to go from the training mix towards the real one.

        A network that has memorised its rare classes favours them less than its mix would say.
        """
        from scipy.optimize import minimize  # predicting need not wait for this import

        def moved(temperature: float, share: float) -> Calibration:
            logs = share * np.log(self.prior) + (1 - share) * np.log(self.training_mix)
            return replace(self, prior=softmax(logs).tolist(), temperature=float(temperature))

        def loss(values: Floats) -> float:
            doubt = _PULL * (1 - values[1]) ** 2 / len(labels)
            return log_loss(labels, moved(*values).apply(probabilities)) + doubt

        return moved(*minimize(loss, [1, 1], bounds=[_TEMPERATURES, (0, 1)]).x)

    def apply(self, probabilities: Floats) -> Floats:
        """Take the training mix out, temper what is left, and put the prior in."""
        evidence = np.log(probabilities.clip(1e-12) / self.training_mix)
        return softmax(evidence / self.temperature + np.log(self.prior), axis=1)

    def decide(self, calibrated: Floats, rule: DecisionRule) -> Labels:
        return (calibrated / self.prior if rule == "balanced" else calibrated).argmax(1)
