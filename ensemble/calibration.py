"""From the members' mean to probabilities that can be believed, and from those to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from ensemble.metrics import Floats, Labels, log_loss
from ensemble.settings import DecisionRule

_TEMPERATURES = (0.33, 3.0)  # a small, easy validation split would drive it towards 0


def average(members: Sequence[Floats]) -> Floats:
    return np.mean(members, axis=0)


@dataclass(frozen=True)
class Calibration:
    training_mix: list[float]
    """How often training drew each class."""
    prior: list[float]
    """How common each class is among the real training images."""
    temperature: float = 1.0

    def fitted(self, probabilities: Floats, labels: Labels) -> "Calibration":
        def loss(temperature: float) -> float:
            return log_loss(labels, replace(self, temperature=temperature).apply(probabilities))

        return replace(self, temperature=float(minimize_scalar(loss, bounds=_TEMPERATURES).x))

    def apply(self, probabilities: Floats) -> Floats:
        """Take the training mix out, temper what is left, and put the real mix in."""
        evidence = np.log(probabilities.clip(1e-12) / self.training_mix)
        return softmax(evidence / self.temperature + np.log(self.prior), axis=1)

    def decide(self, calibrated: Floats, rule: DecisionRule) -> Labels:
        return (calibrated / self.prior if rule == "balanced" else calibrated).argmax(1)
