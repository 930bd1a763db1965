"""Backbones that timm lacks. A function under `register_model` makes its name a backbone."""

from typing import Any

import torchvision
from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn

# timm looks for this name in the module of a registered function.
default_cfgs = generate_default_cfgs(
    {
        "alexnet.tv_in1k": {"url": torchvision.models.AlexNet_Weights.IMAGENET1K_V1.url},
        "compact_cnn.untrained": {},
    }
)


class Convolutions(nn.Module):
    """Feature maps, and a pooling that makes one vector of them."""

    def __init__(self, features: nn.Module, pooled_side: int, **_: Any) -> None:
        super().__init__()
        self.features, self.pool = features, nn.AdaptiveAvgPool2d(pooled_side)

    def forward_features(self, images: Tensor) -> Tensor:
        return self.features(images)

    def forward_head(self, maps: Tensor) -> Tensor:
        return self.pool(maps).flatten(1)

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))


@register_model
def alexnet(pretrained: bool = False, **options: Any) -> nn.Module:
    return _build("alexnet", pretrained, torchvision.models.alexnet().features, 1, options)


@register_model
def compact_cnn(pretrained: bool = False, **options: Any) -> nn.Module:
    """For 28 px, where its last maps are 3 x 3 and are flattened whole."""
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.BatchNorm2d(b), nn.MaxPool2d(2))
        for a, b in [(3, 64), (64, 128), (128, 256)]
    ]
    return _build("compact_cnn", pretrained, nn.Sequential(*blocks), 3, options)


def _build(
    name: str, pretrained: bool, features: nn.Module, pooled_side: int, options: dict[str, Any]
) -> nn.Module:
    return build_model_with_cfg(
        Convolutions,
        name,
        pretrained,
        pretrained_filter_fn=lambda state, _: {k: v for k, v in state.items() if "features." in k},
        features=features,
        pooled_side=pooled_side,
        **options,
    )
