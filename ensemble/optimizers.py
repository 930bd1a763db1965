"""Optimisers, with lower rates for early layers, and their schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.device import Compute
from lesionforge.nets.replay import rate_group

_DEPTH_BANDS = 8  # a few groups, because each costs a kernel launch a step


def head_optimizer(model: Classifier) -> Optimizer:
    rates = [(part, model.recipe.frozen_rate) for part in model.head.modules()]
    return _build(model.recipe, rates, replays=False)


def tuning_optimizer(model: Classifier, compute: Compute) -> Optimizer:
    recipe, layers = model.recipe, model.layers()
    rates = [(part, recipe.rate * recipe.head_factor) for part in model.head.modules()]
    for depth, (_, module) in enumerate(layers):
        band = depth * _DEPTH_BANDS // len(layers)
        rates.append((module, recipe.rate * recipe.first_layer_factor ** (1 - band / _DEPTH_BANDS)))
    return _build(recipe, rates, compute.replays)


def rate_factor(recipe: Recipe, step: int, steps: int) -> float:
    """A tenth of the steps warm up, and the rest decay."""
    if recipe.constant_rate:
        return 1.0
    warm_up = max(1, steps // 10)
    return min((step + 1) / warm_up, (steps - step) / max(1, steps - warm_up))


def _build(recipe: Recipe, rates: Iterable[tuple[nn.Module, float]], replays: bool) -> Optimizer:
    alike: dict[tuple[float, float], list[nn.Parameter]] = {}
    for module, rate in rates:
        for parameter in module.parameters(recurse=False):
            if parameter.requires_grad:
                decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
                alike.setdefault((rate, decay), []).append(parameter)
    groups = [
        rate_group(parameters, rate, replays) | {"weight_decay": decay}
        for (rate, decay), parameters in alike.items()
    ]
    match recipe.optimizer:
        case "adamw":
            return torch.optim.AdamW(groups, fused=True, capturable=replays)
        case "adam":
            return torch.optim.Adam(groups, fused=True, capturable=replays)
        case "sgd":
            return _fused_sgd(groups) if replays else torch.optim.SGD(groups, momentum=0.9)
        case "rmsprop":
            return torch.optim.RMSprop(groups, alpha=0.9, capturable=replays)


def _fused_sgd(groups: list[dict[str, Any]]) -> Optimizer:
    """Only this kind reads its rate from the device."""
    optimizer = torch.optim.SGD(groups, momentum=0.9, fused=True)
    # It would leave the momentum unset if float16 overflowed in the first step.
    for parameter in (parameter for group in groups for parameter in group["params"]):
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer
