"""Grad-CAM: where in a picture a model finds the class that it names."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.metrics import Labels
from lesionforge.nets.batches import in_batches
from lesionforge.nets.levels import LevelsBody, described

_SIDE = 28


def heat_maps(members: Iterable[tuple[Classifier, Selection]], classes: Labels) -> Tensor:
    """(images, side, side) from 0 to 1: the mean of the members' maps, each scaled to its peak."""
    total = torch.zeros(len(classes), _SIDE, _SIDE)
    for member, images in members:
        done, device = 0, member.body.mean.device
        for batch in in_batches(images, member.recipe.size, device):
            rows = slice(done, done + len(batch))
            done = rows.stop
            heat = _grad_cam(member, batch, torch.tensor(classes[rows], device=device))
            total[rows] += _to_peak(
                F.interpolate(heat[:, None], _SIDE, mode="bilinear")[:, 0]
            ).cpu()
    return _to_peak(total)


def beside_picture(pixels: Pixels, heat: Tensor) -> Pixels:
    """The picture, and to its right the map over its greys."""
    from matplotlib import colormaps

    smooth = F.interpolate(heat[None, None], pixels.shape[:2], mode="bicubic")[0, 0].clamp(0, 1)
    colours = colormaps["viridis"](smooth.numpy(), bytes=True)[..., :3]
    overlay = 0.55 * colours + 0.45 * pixels.mean(2, keepdims=True)
    return np.concatenate([pixels, overlay.astype(np.uint8)], axis=1)


def _grad_cam(model: Classifier, batch: Tensor, classes: Tensor) -> Tensor:
    network: Any = model.body.network
    model.requires_grad_(False)
    if isinstance(model.body, LevelsBody):
        return _grad_cam_of_levels(model.body.maps(batch), model.head, classes)
    images = (batch - model.body.mean) / model.body.std
    if hasattr(network, "num_prefix_tokens"):
        # Only the class token leaves a transformer, so its patches count up to the last block.
        kept: list[Tensor] = []

        def keep(module: object, inputs: object, output: Tensor) -> None:
            kept.append(output.requires_grad_())

        with network.blocks[-1].norm1.register_forward_hook(keep):
            logits = model.head(network(images))
        maps, first = kept[0], network.num_prefix_tokens
    else:
        maps, first = network.forward_features(images).requires_grad_(), 0
        logits = model.head(network.forward_head(maps))
    (slopes,) = torch.autograd.grad(_lead(logits, classes), maps)
    if maps.ndim == 4 and getattr(network, "output_fmt", "NCHW") != "NHWC":
        maps, slopes = maps.permute(0, 2, 3, 1), slopes.permute(0, 2, 3, 1)
    maps, slopes = (t.detach().flatten(1, -2)[:, first:] for t in (maps, slopes))
    heat = (maps * slopes.mean(1, keepdim=True)).sum(2).relu()
    return heat.unflatten(1, (math.isqrt(heat.shape[1]), -1))


def _grad_cam_of_levels(levels: list[Tensor], head: nn.Module, classes: Tensor) -> Tensor:
    """The sum of each level's map."""
    levels = [level.detach().requires_grad_() for level in levels]
    slopes = torch.autograd.grad(_lead(head(described(levels)), classes), levels)
    total = torch.zeros(len(classes), 1, _SIDE, _SIDE, device=classes.device)
    for level, slope in zip(levels, slopes, strict=True):
        # Against the picture's own mean: the spread of a channel knows nothing else.
        heat = ((level - level.mean((2, 3), keepdim=True)) * slope).sum(1, keepdim=True)
        total += F.interpolate(heat.detach() * heat[0].numel(), _SIDE, mode="bilinear")
    return total[:, 0].relu()


def _lead(logits: Tensor, classes: Tensor) -> Tensor:
    return (logits.gather(1, classes[:, None]) - logits.mean(1, keepdim=True)).sum()


def _to_peak(maps: Tensor) -> Tensor:
    return maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-12)
