"""Reading a file of starting weights: timm's, torchvision's, or one that lesionforge wrote."""

from dataclasses import dataclass, field
from pathlib import Path

import timm
from torch import Tensor

from lesionforge.nets.torchvision_names import in_timm_names

# Where `Body` lies in a member, in a frozen backbone, and in the network behind `predict`'s flag.
_OWN_PREFIXES = ("body.", "", "weights/")
_VGG_HEAD = ("classifier.", "pre_logits.")
_TORCHVISION_NORMALISATION = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


@dataclass(frozen=True)
class StartingWeights:
    tensors: dict[str, Tensor]
    normalisation: dict[str, list[float]] = field(default_factory=dict)
    """The `mean` and `std` that the weights were trained with, where the file says."""


def read_weights(file: Path, model: str) -> StartingWeights:
    """Runs no code that the file may hold."""
    if not file.is_file():
        raise ValueError("there is no such file")
    stored = timm.models.load_state_dict(str(file))
    stored = stored.get("encoder", stored)  # as I-JEPA saves its network
    tensors = {name: value for name, value in stored.items() if isinstance(value, Tensor)}
    tensors = timm.models.clean_state_dict(tensors)
    weights = _from_own_file(tensors) or _from_published_file(tensors, model)
    if not weights.tensors:  # given none, timm would download its own
        raise ValueError("it holds no weights")
    for name, tensor in weights.tensors.items():
        if name.endswith("weight") and not tensor.is_floating_point():
            raise ValueError(f"{name} is quantised to {tensor.dtype}")
    return weights


def _from_own_file(tensors: dict[str, Tensor]) -> StartingWeights | None:
    for prefix in _OWN_PREFIXES:
        body = _under(prefix, tensors)
        if {"mean", "std"} <= body.keys() and (network := _under("network.", body)):
            normalisation = {name: body[name].flatten().tolist() for name in ("mean", "std")}
            return StartingWeights(network, normalisation)
    return None


def _from_published_file(tensors: dict[str, Tensor], model: str) -> StartingWeights:
    if model.startswith("vgg"):  # its fully connected layers go unused, so any or none will do
        tensors = {k: v for k, v in tensors.items() if not k.startswith(_VGG_HEAD)}
    if renamed := in_timm_names(tensors, model):
        return StartingWeights(renamed, _TORCHVISION_NORMALISATION)
    return StartingWeights(tensors)


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
