"""torchvision's weights for networks that timm builds alike, but names differently.

ResNet, VGG, DenseNet, Inception and AlexNet need nothing from here: timm reads those itself.
"""

import re
from dataclasses import dataclass

import timm
import torch
from torch import Tensor

_TIMM_EPSILON = 1e-5


@dataclass(frozen=True)
class _Twin:
    prefixes: tuple[str, ...] = ("features.",)
    """Of the layers that timm counts to the backbone."""
    epsilon: float = _TIMM_EPSILON
    """Of its batch norms."""


_WITH_FIRST_OF_HEAD = ("features.", "classifier.0.")
_TWINS = {
    "mobilenetv2_100": _Twin(),
    "mobilenetv3_large_100": _Twin(_WITH_FIRST_OF_HEAD, epsilon=1e-3),
    "mobilenetv3_small_100": _Twin(_WITH_FIRST_OF_HEAD, epsilon=1e-3),
    **{f"efficientnet_b{number}": _Twin() for number in range(5)},
    **{f"convnext_{size}": _Twin(_WITH_FIRST_OF_HEAD) for size in ("tiny", "small", "base")},
}


def in_timm_names(tensors: dict[str, Tensor], model: str) -> dict[str, Tensor] | None:
    """`None` unless they are torchvision's, for such a model. Layers are paired by their order."""
    architecture = model.partition(".")[0]
    if not (twin := _TWINS.get(architecture)) or "features.0.0.weight" not in tensors:
        return None
    with torch.device("meta"):  # only names and shapes: no memory, and no random numbers
        wanted = timm.create_model(architecture, num_classes=0).state_dict()
    own = {name: tensor for name, tensor in tensors.items() if name.startswith(twin.prefixes)}
    theirs, ours = sorted(_layers(own), key=_position), _layers(wanted)
    if len(theirs) > len(ours):
        raise ValueError(f"it has {len(theirs)} layers, and this network only {len(ours)}")
    layers = dict(zip(theirs, ours, strict=False))

    renamed = {name: tensor for name, tensor in tensors.items() if name not in own}
    for name, tensor in own.items():
        layer, _, kind = name.rpartition(".")
        name = f"{layers[layer]}.{'gamma' if kind == 'layer_scale' else kind}"
        if name in wanted and tensor.squeeze().shape == wanted[name].squeeze().shape:
            tensor = tensor.reshape(wanted[name].shape)  # such as a matrix, as a 1 x 1 filter
        if kind == "running_var":  # a batch norm uses only the sum of variance and epsilon
            tensor = tensor.float() + (twin.epsilon - _TIMM_EPSILON)
        renamed[name] = tensor
    return renamed


def _layers(tensors: dict[str, Tensor]) -> list[str]:
    return list(dict.fromkeys(name.rpartition(".")[0] for name in tensors))


def _position(layer: str) -> tuple[bool, list[int]]:
    """safetensors does not keep the order, but the numbers in a name give it."""
    return layer.startswith("classifier"), [int(number) for number in re.findall(r"\d+", layer)]
