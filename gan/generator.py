"""The generator, with the class distributions from which its codes are drawn."""

import json
import math
from itertools import pairwise, starmap
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.images import Pixels
from lesionforge.data.seeds import derive_seed
from lesionforge.gan.settings import SHAPE_SETTINGS, GanSettings
from lesionforge.nets.batches import as_pixels
from lesionforge.nets.checkpoints import State, load_state, save_state
from lesionforge.nets.descriptions import read_description
from lesionforge.nets.device import Compute

_NOISE_SIZE, _CLASS_SIZE, _STYLE_SIZE = 16, 32, 192
_CHUNK = 25


class _Block(nn.Module):
    """Doubles the side, then lets the style scale and shift each channel."""

    def __init__(self, channels_in: int, channels_out: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels_out, affine=False)
        self.noise_gain = nn.Parameter(torch.full((1, channels_out, 1, 1), 0.05))
        self.modulation = nn.Linear(_STYLE_SIZE, 2 * channels_out)

    def forward(self, maps: Tensor, style: Tensor) -> Tensor:
        maps = self.norm(self.conv(F.interpolate(maps, scale_factor=2, mode="bilinear")))
        noise = torch.randn(len(maps), 1, *maps.shape[2:], device=maps.device).to(maps.dtype)
        maps = torch.addcmul(maps, noise, self.noise_gain.to(maps.dtype))
        scale, shift = self.modulation(style)[:, :, None, None].chunk(2, dim=1)
        return F.leaky_relu(torch.addcmul(shift, maps, 1 + scale), 0.2)


class Generator(nn.Module):
    """Draws images in about [0, 1] from a code, a class and noise."""

    code_mean: Tensor
    code_root: Tensor

    def __init__(self, settings: GanSettings, classes: int) -> None:
        super().__init__()
        doublings = int(math.log2(settings.size // 4))
        channels = [settings.width * min(8, 2**level) for level in range(doublings, -1, -1)]
        self.settings = settings
        self.embedding = nn.Embedding(classes, _CLASS_SIZE)
        self.mapping = nn.Sequential(
            nn.Linear(settings.code_size + _NOISE_SIZE + _CLASS_SIZE, _STYLE_SIZE),
            nn.LeakyReLU(0.2),
            nn.Linear(_STYLE_SIZE, _STYLE_SIZE),
            nn.LeakyReLU(0.2),
        )
        self.start = nn.Linear(_STYLE_SIZE, channels[0] * 16)
        self.blocks = nn.ModuleList(starmap(_Block, pairwise(channels)))
        self.to_rgb = nn.Conv2d(channels[-1], 3, 3, padding=1)
        self.register_buffer("code_mean", torch.zeros(classes, settings.code_size))
        self.register_buffer("code_root", torch.zeros(classes, *[settings.code_size] * 2))
        self.to(memory_format=torch.channels_last)

    def forward(self, codes: Tensor, labels: Tensor) -> Tensor:
        noise = torch.randn(len(codes), _NOISE_SIZE, device=codes.device)
        style = self.mapping(torch.cat([codes, noise, self.embedding(labels)], dim=1))
        maps = self.start(style).view(len(codes), 4, 4, -1).permute(0, 3, 1, 2)
        for block in self.blocks:
            maps = block(maps, style)
        return self.to_rgb(maps).float().tanh() * 0.55 + 0.5

    def fit_codes(self, label: int, codes: Tensor) -> None:
        """Keep the mean and covariance of a class's real codes, and none of the codes."""
        values, vectors = torch.linalg.eigh(codes.T.cov(correction=0).double())
        self.code_mean[label] = codes.mean(0)
        self.code_root[label] = (vectors * values.clamp(min=0).sqrt()).T.float()

    def draw_codes(self, labels: Tensor) -> Tensor:
        normal = torch.randn(len(labels), 1, self.code_mean.shape[1], device=labels.device)
        apart = self.settings.class_contrast * (self.code_mean - self.code_mean.mean(0))
        deviation = (normal @ self.code_root[labels])[:, 0]
        return (self.code_mean + apart)[labels] + self.settings.spread * deviation


@torch.no_grad()
def sample(generator: Generator, per_class: int, seed: int, compute: Compute) -> Pixels:
    """(classes, per_class, side, side, 3) new images. Asking for more keeps the earlier ones."""
    classes = []
    for label in range(len(generator.code_mean)):
        labels = torch.full((_CHUNK,), label, device=compute.device)
        chunks = []
        for start in range(0, per_class, _CHUNK):
            torch.manual_seed(derive_seed("sample", seed, label, start))
            codes = generator.draw_codes(labels)
            with compute.autocast():
                chunks.append(as_pixels(generator(codes, labels)))
        classes.append(np.concatenate(chunks)[:per_class])
    return np.stack(classes)


def save_generator(generator: Generator, classes: list[str], path: Path) -> None:
    settings = generator.settings.model_dump(exclude={"discriminator"})
    save_state(generator.state_dict(), path, json.dumps({"classes": classes, "settings": settings}))


def load_generator(path: Path) -> tuple[Generator, list[str]]:
    description = json.loads(read_description(path))
    generator = Generator(GanSettings(**description["settings"]), len(description["classes"]))
    generator.load_state_dict(load_state(path))
    return generator.eval(), description["classes"]


def starting_weights(path: Path, settings: GanSettings, classes: list[str]) -> State:
    """An earlier generator's, for these classes. A new class starts as the mean of the others."""
    earlier, known = load_generator(path)
    if any(getattr(earlier.settings, key) != getattr(settings, key) for key in SHAPE_SETTINGS):
        raise UserError(
            f"The generator to start from has another {' or '.join(SHAPE_SETTINGS)} than gan now "
            "has. To start without it: --set start.generator=''"
        )
    rows = [known.index(name) if name in known else -1 for name in classes]
    state = earlier.state_dict()
    for key in ("embedding.weight", "code_mean", "code_root"):
        state[key] = torch.cat([state[key], state[key].mean(0, keepdim=True)])[rows]
    return state
