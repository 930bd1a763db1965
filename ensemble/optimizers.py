"""Optimisers, with lower rates for early layers, and their schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.replay import recordable

_DEPTH_BANDS = 8  # a few groups, because each costs a kernel launch a step


def head_optimizer(model: Classifier) -> Optimizer:
    return _build(model.recipe, [(part, model.recipe.frozen_rate) for part in model.head.modules()])


def tuning_optimizer(model: Classifier) -> Optimizer:
    recipe, layers = model.recipe, model.layers()
    rates = [(part, recipe.rate * recipe.head_factor) for part in model.head.modules()]
    for depth, (_, module) in enumerate(layers):
        band = depth * _DEPTH_BANDS // len(layers)
        rates.append((module, recipe.rate * recipe.first_layer_factor ** (1 - band / _DEPTH_BANDS)))
    return _build(recipe, rates)


def rate_factor(step: int, steps: int) -> float:
    """A tenth of the steps warm up, and the rest decay."""
    warm_up = max(1, steps // 10)
    return min((step + 1) / warm_up, (steps - step) / max(1, steps - warm_up))


def _build(recipe: Recipe, rates: Iterable[tuple[nn.Module, float]]) -> Optimizer:
    groups: dict[tuple[float, float], dict[str, Any]] = {}
    for module, rate in rates:
        for parameter in module.parameters(recurse=False):
            if parameter.requires_grad:
                decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
                group = {"params": [], "peak": rate, "weight_decay": decay}
                groups.setdefault((rate, decay), group)["params"].append(parameter)
    parameters = list(groups.values())
    device = parameters[0]["params"][0].device
    match recipe.optimizer:
        case "adamw":
            return torch.optim.AdamW(parameters, fused=True, **recordable(device))
        case "adam":
            return torch.optim.Adam(parameters, fused=True, **recordable(device))
        case "sgd":
            return _sgd(parameters, fused=device.type == "cuda")
        case "rmsprop":
            return torch.optim.RMSprop(parameters, alpha=0.9, **recordable(device))


def _sgd(groups: list[dict[str, Any]], fused: bool) -> Optimizer:
    """Only the fused kind reads its rate from the device."""
    optimizer = torch.optim.SGD(groups, momentum=0.9, fused=fused)
    if fused:  # it would leave the momentum unset if float16 overflowed in the first step
        for parameter in (parameter for group in groups for parameter in group["params"]):
            optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer
