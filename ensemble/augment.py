"""Augmentation of a whole batch at once, on the batch's device.

It draws from torch's global generator, which is seeded for each step. A change that is
switched off draws nothing, so that it leaves the others' numbers alone.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from lesionforge.ensemble.settings import AugmentSettings

_EACH_IMAGE, _EACH_CHANNEL = (1, 1, 1), (3, 1, 1)


def augment(images: Tensor, settings: AugmentSettings, side: int = 0) -> Tensor:
    """A smaller `side` gives a window near the middle of each image."""
    side = side or images.shape[-1]
    if settings.changes_images or side != images.shape[-1]:
        images = _relit(_moved(images, settings, side), settings)
    if settings.saturation:
        factor = 1 + _within(images, settings.saturation, *_EACH_IMAGE)
        images = torch.lerp(images.mean(1, keepdim=True), images, factor).clamp_(0, 1)
    if settings.gamma:
        images = images ** _within(images, math.log1p(settings.gamma), *_EACH_IMAGE).exp()
    if settings.sharpness:
        blurred = _box_blurred(_box_blurred(images))
        factor = _within(images, settings.sharpness, *_EACH_IMAGE)
        images = torch.lerp(images, blurred, factor).clamp_(0, 1)
    if settings.dark_ring:
        images = images * _light_inside_rings(images, settings.dark_ring)
    return images.contiguous(memory_format=torch.channels_last)


def mix_up(images: Tensor, labels: Tensor, classes: int, share: float) -> tuple[Tensor, Tensor]:
    """Blends this share of the images, and their targets, with their neighbours in the batch."""
    targets = labels
    if labels.ndim == 1:
        targets = (labels[:, None] == torch.arange(classes, device=labels.device)).float()
    weight = (0.25 + _within(images, 0.25, 1)) * _chosen(images, share, 1)
    blended = torch.lerp(images, images.roll(1, 0), weight[..., None, None])
    targets = torch.lerp(targets, targets.roll(1, 0), weight)
    return blended.contiguous(memory_format=torch.channels_last), targets


def _moved(images: Tensor, settings: AugmentSettings, side: int) -> Tensor:
    window = side / images.shape[-1]
    angle = _within(images, math.radians(settings.rotate_degrees))
    # Mostly in, a little out, so that untouched images lie inside the range.
    zoom = window * (1 - settings.zoom * (0.4 + _within(images, 0.6)))
    mirror = torch.where((_within(images, 1) < 0) & settings.flip, -1, 1)
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    shift = _within(images, 2 * settings.shift + (1 - window) / 2, 2)
    matrix = torch.stack([mirror * cos, -sin, shift[:, 0], mirror * sin, cos, shift[:, 1]], dim=1)
    matrix = matrix.view(-1, 2, 3)
    if settings.stretch:
        matrix = matrix * (1 + _within(images, settings.stretch, 2, 1))
    grid = F.affine_grid(matrix, [len(images), 3, side, side], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def _relit(images: Tensor, settings: AugmentSettings) -> Tensor:
    exposure = 1 + _within(images, settings.brightness, *_EACH_IMAGE)
    gain = exposure * (1 + _within(images, settings.tint, *_EACH_CHANNEL))
    contrast = 1 + _within(images, settings.brightness, *_EACH_IMAGE)
    offset = images.mean((2, 3), keepdim=True) * (1 - contrast) * gain
    return images.mul_(gain * contrast).add_(offset).clamp_(0, 1)


def _box_blurred(images: Tensor) -> Tensor:
    return F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)


def _light_inside_rings(images: Tensor, share: float) -> Tensor:
    """1 inside a dermoscope's circle and 0 outside, with an edge from sharp to soft."""
    across = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    radius = 1.1 + _within(images, 0.25, *_EACH_IMAGE)
    softness = 0.06 + _within(images, 0.05, *_EACH_IMAGE)
    outside = ((torch.hypot(across[:, None], across) - radius) / softness).sigmoid()
    return 1 - outside * _chosen(images, share, *_EACH_IMAGE)


def _within(images: Tensor, limit: float, *shape: int) -> Tensor:
    """For each image, numbers between `-limit` and `limit`."""
    return (torch.rand(len(images), *shape, device=images.device) * 2 - 1) * limit


def _chosen(images: Tensor, share: float, *shape: int) -> Tensor:
    return torch.rand(len(images), *shape, device=images.device) < share
