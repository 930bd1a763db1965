"""Short descriptions of real images, which the generator learns to draw from.

A generator fed on noise alone settles on a few skin tones and shapes. One that must match
each real image's code has to cover them all. New images come from new codes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_THUMBNAIL_SIDE = 8
_LAYOUT_SHARE = 3 / 8


def layout(images: Tensor) -> Tensor:
    return F.avg_pool2d(images, images.shape[-1] // _THUMBNAIL_SIDE).flatten(1)


def texture(maps: list[Tensor]) -> Tensor:
    return torch.cat([level.float().mean((2, 3)) for level in maps[1:]], dim=1)


class Encoder(nn.Module):
    """The leading principal components of an image's thumbnail and of its pooled features."""

    def __init__(self, layouts: Tensor, textures: Tensor, size: int) -> None:
        super().__init__()
        layout_size = round(size * _LAYOUT_SHARE)
        self.layout = _components(layouts, layout_size)
        self.texture = _components(textures, size - layout_size)
        self.requires_grad_(False)

    def forward(self, layouts: Tensor, textures: Tensor) -> Tensor:
        return torch.cat([self.layout(layouts), self.texture(textures)], dim=1)


def _components(rows: Tensor, count: int) -> nn.Linear:
    rows = rows.cpu().double()
    values, vectors = torch.linalg.eigh(rows.T.cov(correction=0))
    values, vectors = values.flip(0)[:count].clamp(min=1e-8), vectors.flip(1)[:, :count]
    # Half-way whitening: weak components count, but less than strong ones.
    scale = values**-0.25 / values.sqrt().mean().sqrt()
    weight = F.pad((vectors * scale).T, (0, 0, 0, count - len(values)))
    projection = nn.Linear(rows.shape[1], count)
    projection.load_state_dict({"weight": weight, "bias": -weight @ rows.mean(0)})
    return projection
