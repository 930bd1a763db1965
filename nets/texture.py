"""An image's colours and textures, as every level of a frozen network sees them."""

import numpy as np
import torch

from lesionforge.data.pixels.selection import Selection
from lesionforge.nets.backbones import load_pyramid
from lesionforge.nets.batches import as_float, load_resized, oriented
from lesionforge.nets.device import Compute
from lesionforge.nets.features import Features
from lesionforge.nets.levels import described
from lesionforge.nets.settings import Backbone
from lesionforge.nets.speedups import folded

_SIZE, _VIEWS, _LEVELS = 128, 2, (0, 1, 2, 3)
_AT_ONCE = 32


class TextureExtractor:
    def __init__(self, backbone: Backbone, detail: int, compute: Compute) -> None:
        """Every image is first shrunk to the side `detail`, so that all are equally sharp."""
        torch.manual_seed(0)  # for a backbone with random weights
        self._pyramid = folded(load_pyramid(backbone, _LEVELS), _SIZE).to(compute.device)
        self._detail, self._compute = detail, compute

    @torch.no_grad()
    def __call__(self, images: Selection) -> Features:
        return np.concatenate([self._of_batch(chunk) for chunk in images.chunks(_AT_ONCE)])

    def _of_batch(self, images: Selection) -> Features:
        small = as_float(load_resized(images, self._detail), self._compute.device)
        batch = torch.nn.functional.interpolate(
            small, _SIZE, mode="bicubic", antialias=self._detail > _SIZE
        )
        with self._compute.autocast():
            views = [self._pyramid(oriented(batch, view)) for view in range(_VIEWS)]
        return torch.stack(list(map(described, views))).mean(0).cpu().numpy()
