"""The ways in which a prediction looks at an image."""

import torch.nn.functional as F
from torch import Tensor

from lesionforge.nets.batches import oriented


def views_of(images: Tensor, count: int, close_up: float) -> list[Tensor]:
    """Training mostly zooms in, so some views do too. The first shows the whole frame."""
    side, closer = images.shape[-1], images
    if (edge := round(side * close_up / 2)) and count > 1:
        closer = F.interpolate(images[..., edge:-edge, edge:-edge], side, mode="bilinear")
    return [oriented(images if 2 * view < count else closer, view) for view in range(count)]
