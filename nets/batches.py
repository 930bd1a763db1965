"""Stored images as tensors."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection

_PIXELS_PER_BATCH = 32 * 128 * 128  # small batches stay in a CPU's cache


def resize_mode(stored: int, size: int) -> str:
    return "bilinear" if stored > size else "bicubic"


def load_resized(images: Selection, size: int) -> Tensor:
    """uint8 (count, 3, size, size), channels last."""
    result = torch.empty((len(images), size, size, 3), dtype=torch.uint8).permute(0, 3, 1, 2)
    for positions, pixels in images.read():
        batch = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        if batch.shape[-1] != size:
            mode = resize_mode(batch.shape[-1], size)
            batch = F.interpolate(batch, size, mode=mode, antialias=True)
        result[torch.from_numpy(positions)] = batch
    return result


def as_float(batch: Tensor, device: torch.device) -> Tensor:
    # On MPS, a copy that does not block may read a batch that has been freed.
    return batch.to(device, non_blocking=device.type == "cuda").float().div_(255)


def as_pixels(batch: Tensor) -> Pixels:
    """The inverse of `as_float`, in the store's layout."""
    pixels = (batch.float() * 255).round().clamp(0, 255).byte().permute(0, 2, 3, 1)
    return np.ascontiguousarray(pixels.cpu().numpy())


def in_batches(images: Selection, size: int, device: torch.device) -> Iterator[Tensor]:
    step = max(8, _PIXELS_PER_BATCH // size**2) * (1 if device.type == "cpu" else 8)
    for chunk in images.chunks(step):
        yield as_float(load_resized(chunk, size), device)


def oriented(batch: Tensor, view: int) -> Tensor:
    """One of the eight flips and quarter turns. The first four are the flips."""
    flipped = batch.flip([(), (2, 3), (3,), (2,)][view % 4]) if view % 4 else batch
    turned = flipped.transpose(2, 3) if view >= 4 else flipped
    return turned.contiguous(memory_format=torch.channels_last)
