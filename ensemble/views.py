"""The ways in which a prediction looks at an image."""

from collections.abc import Iterator

import torch.nn.functional as F
from torch import Tensor

from lesionforge.nets.batches import oriented


def views_of(images: Tensor, count: int, close_up: float) -> Iterator[Tensor]:
    """Training mostly zooms in, so the second half of the views does too."""
    side = images.shape[-1]
    edge = round(side * close_up / 2)
    for view in range(count):
        if edge and 2 * view == count:
            images = F.interpolate(images[..., edge:-edge, edge:-edge], side, mode="bilinear")
        yield oriented(images, view)
