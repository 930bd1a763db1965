"""Fitting a finished model to a few local labels, each of which may stand for several classes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from lesionforge.ensemble.calibration import Calibration
from lesionforge.ensemble.metrics import Floats

Allowed = NDArray[np.bool_]
"""(images, classes): the classes that each image's label may mean."""

# Each weighs a squared change against the summed log loss, so that a few labels move little.
_BIAS_PENALTY, _SCALE_PENALTY, _FEATURE_PENALTY = 1.0, 2.0, 0.4


@dataclass(frozen=True)
class Layer:
    """A member's last layer."""

    weight: Tensor
    bias: Tensor

    def probabilities(self, inputs: Tensor) -> Floats:
        """`inputs` is (views, images, width)."""
        return (inputs.double() @ self.weight.T + self.bias).softmax(-1).mean(0).numpy()


def local_prior(calibrated: Floats, allowed: Allowed) -> Floats:
    """How common each class is here. A coarse label is shared out as the model would share it."""
    shares = (calibrated + 1e-9) * allowed
    counts = (shares / shares.sum(1, keepdims=True)).sum(0) + 0.5
    return counts / counts.sum()


def fit_calibration(mean: Floats, allowed: Allowed, earlier: Calibration) -> Calibration:
    """A temperature and a bias for each class. The bias is stored in the training mix."""
    prior, mix = local_prior(earlier.apply(mean), allowed), np.array(earlier.training_mix)
    evidence = torch.tensor(np.log(mean.clip(1e-12) / mix)) / earlier.temperature
    scale, bias = torch.zeros(1).double(), torch.zeros(len(mix)).double()

    def loss() -> Tensor:
        logits = evidence * scale.exp() + bias + torch.tensor(prior).log()
        return (
            _log_loss(logits, allowed)
            + _SCALE_PENALTY * scale.square().sum()
            + _BIAS_PENALTY * bias.square().sum()
        )

    _minimise(loss, [scale, bias])
    temperature = earlier.temperature / float(scale.exp())
    moved = softmax(np.log(mix) - temperature * bias.numpy())
    return Calibration(moved.tolist(), prior.tolist(), temperature)


def fit_layer(layer: Layer, inputs: Tensor, allowed: Allowed, earlier: Calibration) -> Layer:
    """The layer, scaled, plus a penalised linear term. Its outputs keep the training mix."""
    prior = local_prior(earlier.apply(layer.probabilities(inputs)), allowed)
    features = inputs.double().mean(0)
    centre = features.mean(0)
    spread = features.std(0, correction=0)
    spread = (spread + 0.1 * spread.mean() + 1e-9) * features.shape[1] ** 0.5
    old, standard = features @ layer.weight.T + layer.bias, (features - centre) / spread
    offset = torch.tensor(np.log(prior / earlier.training_mix))
    scale, bias, weight = (
        torch.zeros(1).double(),
        torch.zeros_like(layer.bias),
        torch.zeros_like(layer.weight),
    )

    def loss() -> Tensor:
        logits = old * scale.exp() + standard @ weight.T + bias + offset
        penalties = (_SCALE_PENALTY, scale), (_BIAS_PENALTY, bias), (_FEATURE_PENALTY, weight)
        return _log_loss(logits, allowed) + sum(
            each * part.square().sum() for each, part in penalties
        )

    _minimise(loss, [scale, bias, weight])
    weight = weight / spread
    return Layer(
        layer.weight * scale.exp() + weight, layer.bias * scale.exp() + bias - weight @ centre
    )


def _log_loss(logits: Tensor, allowed: Allowed) -> Tensor:
    meant = logits.masked_fill(~torch.tensor(allowed), -torch.inf)
    return (logits.logsumexp(1) - meant.logsumexp(1)).sum()


def _minimise(loss: Callable[[], Tensor], values: list[Tensor]) -> None:
    """Changes `values` in place."""
    optimizer = torch.optim.LBFGS(
        [v.requires_grad_() for v in values],
        max_iter=200,
        tolerance_change=1e-6,
        line_search_fn="strong_wolfe",
    )

    def step() -> Tensor:
        optimizer.zero_grad()
        (result := loss()).backward()
        return result

    optimizer.step(step)
    for value in values:
        value.requires_grad_(False)
