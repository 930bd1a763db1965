"""Short descriptions of real images, which the generator learns to draw from.

A generator fed on noise alone settles on a few skin tones and shapes. One that must match
each real image's code has to cover them all. New images come from new codes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lesionforge.gan.discriminator import Pyramid
from lesionforge.gan.generator import Generator
from lesionforge.nets.batches import as_float, oriented
from lesionforge.nets.device import Compute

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


@torch.no_grad()
def fit_codes(
    reals: Tensor,
    labels: Tensor,
    schedule: Tensor,
    pyramid: Pyramid,
    generator: Generator,
    compute: Compute,
) -> tuple[Encoder, Tensor]:
    """Fit the codes to the real images; also returns each image's texture."""
    mixed = schedule[:2048]  # in the class mix of training, so that rare classes count
    with compute.autocast():
        batches = mixed.tensor_split(max(1, len(mixed) // 64))
        pyramid.standardise_on(as_float(reals[rows], compute.device) for rows in batches)
        textures = torch.cat(
            [texture(pyramid(as_float(b, compute.device))) for b in reals.split(64)]
        )
    thumbnails = torch.cat([layout(as_float(b, compute.device)) for b in reals.split(64)])
    thumbnails = thumbnails.unflatten(1, (3, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    layouts = torch.stack([oriented(thumbnails, view).flatten(1) for view in range(8)])
    size = generator.code_mean.shape[1]
    encoder = Encoder(layouts[:, mixed].flatten(0, 1), textures[mixed], size).to(compute.device)
    codes = torch.stack([encoder(view, textures) for view in layouts])
    for label in range(len(generator.code_mean)):
        generator.fit_codes(label, codes[:, labels == label].flatten(0, 1).cpu())
    return encoder, textures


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
