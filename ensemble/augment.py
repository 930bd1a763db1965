"""Light augmentation of a whole batch at once, on the batch's device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from lesionforge.ensemble.settings import AugmentSettings


def augment(images: Tensor, settings: AugmentSettings) -> Tensor:
    """Draws from torch's global generator, which the training loop seeds for each step."""
    count = len(images)

    def within(limit: float, *shape: int) -> Tensor:
        return (torch.rand(count, *shape, device=images.device) * 2 - 1) * limit

    angle = within(math.radians(settings.rotate_degrees))
    # Mostly in, a little out, so that untouched images lie inside the range.
    zoom = 1 - settings.zoom * (0.4 + within(0.6))
    mirror = torch.where((within(1) < 0) & settings.flip, -1, 1)
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    shift = within(2 * settings.shift, 2)
    matrix = torch.stack([mirror * cos, -sin, shift[:, 0], mirror * sin, cos, shift[:, 1]], dim=1)
    grid = F.affine_grid(matrix.view(count, 2, 3), list(images.shape), align_corners=False)
    images = F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

    gain = (1 + within(settings.brightness, 1, 1, 1)) * (1 + within(settings.tint, 3, 1, 1))
    contrast = 1 + within(settings.brightness, 1, 1, 1)
    offset = images.mean((2, 3), keepdim=True) * (1 - contrast) * gain
    images = images.mul_(gain * contrast).add_(offset).clamp_(0, 1)
    return images.contiguous(memory_format=torch.channels_last)
