"""Features from several depths of a network.

Its last level knows objects. Lesions differ more in the colours and textures of the earlier ones.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from lesionforge.nets.backbones import Body


class LevelsBody(Body):
    """`levels` are numbers of blocks or stages, as timm's `forward_intermediates` counts them."""

    def __init__(self, body: Body, levels: Sequence[int]) -> None:
        super().__init__(body.network)
        self.levels = list(levels)
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        return described(self.maps(images))

    def maps(self, images: Tensor) -> list[Tensor]:
        return self.network.forward_intermediates(
            (images - self.mean) / self.std,
            indices=self.levels,
            norm=hasattr(self.network, "num_prefix_tokens"),  # a transformer's grow with depth
            stop_early=True,
            intermediates_only=True,
        )


def described(maps: Sequence[Tensor]) -> Tensor:
    """Each channel's mean, its mean in the middle, where the lesion lies, and its spread."""
    parts = []
    for level in (level.float() for level in maps):
        side = level.shape[-1]
        middle, mean = slice(side // 4, side - side // 4), level.mean((2, 3), keepdim=True)
        spread = ((level - mean).square().mean((2, 3)) + 1e-6).sqrt()
        parts += [mean.flatten(1), level[..., middle, middle].mean((2, 3)), spread]
    return torch.cat(parts, dim=1)
