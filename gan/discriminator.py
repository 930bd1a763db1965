"""Small trained heads on the feature maps of a frozen, pretrained network."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from lesionforge.gan.settings import GanSettings
from lesionforge.nets.backbones import load_pyramid
from lesionforge.nets.speedups import folded, speed_up_cpu_backward

_LEVELS = (1, 2, 3, 4)


class Pyramid(nn.Module):
    """Half-size pixels and four feature maps, each channel standardised on real images."""

    def __init__(self, settings: GanSettings) -> None:
        super().__init__()
        body = load_pyramid(settings.discriminator, _LEVELS)
        self.channels = [3, *body.network.feature_info.channels()]
        self.body = folded(body, settings.size)
        speed_up_cpu_backward(self.body)
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(count, affine=False, momentum=None) for count in self.channels
        )
        self.eval()

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [F.avg_pool2d(images, 2), *self.body(images)]
        return [norm(level) for norm, level in zip(self.norms, maps, strict=True)]

    @torch.no_grad()
    def standardise_on(self, batches: Iterable[Tensor]) -> None:
        self.norms.train()
        for batch in batches:
            self(batch)
        self.norms.eval()


class _Head(nn.Module):
    def __init__(self, channels: int, side: int, classes: int, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        hidden = width // 2 if channels == 3 else width
        while not layers or side > 4:
            kernel, stride = (3, 2) if side > 4 else (3 if side == 4 else 1, 1)
            layers += [spectral_norm(nn.Conv2d(channels, hidden, kernel, stride, kernel // 2))]
            layers += [nn.LeakyReLU(0.2)]
            channels, hidden, side = hidden, width, side // stride
        self.trunk = nn.Sequential(*layers)
        self.projection = nn.Embedding(classes, channels)
        nn.init.zeros_(self.projection.weight)
        self.realness = nn.Linear(channels, 1)
        self.classifier = nn.Linear(channels, 2 * classes)

    def forward(self, maps: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        patches = self.trunk(maps).flatten(2).transpose(1, 2).float()
        with torch.autocast(maps.device.type, enabled=False):
            in_class = (patches * self.projection(labels)[:, None]).sum(2)
            return self.realness(patches)[..., 0] + in_class, self.classifier(patches.mean(1))


class Discriminator(nn.Module):
    """For each level: a score for every patch, and logits over (real or generated, class)."""

    def __init__(self, maps: list[Tensor], classes: int, width: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(_Head(m.shape[1], m.shape[2], classes, width) for m in maps)
        self.to(memory_format=torch.channels_last)

    def forward(self, maps: list[Tensor], labels: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [head(level, labels) for head, level in zip(self.heads, maps, strict=True)]
