"""Pretrained timm networks without their heads, each with its own normalisation."""

import contextlib
import difflib
import inspect
import logging
from collections.abc import Sequence
from typing import Any

import timm
import torch
from timm.models import VGG
from torch import Tensor, nn

from lesionforge.data.errors import UserError
from lesionforge.nets import own_networks  # noqa: F401  (registers them with timm)
from lesionforge.nets.hub import architecture_in, is_hub_name, limit_timeouts, reachable
from lesionforge.nets.settings import SHORT_NAMES, Backbone
from lesionforge.nets.weight_files import read_weights
from lesionforge.nets.weight_fit import watching_fit

# timm warns about the ImageNet head that it drops from every feature pyramid.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


class Body(nn.Module):
    """Maps images in [0, 1] to the features of `network`."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        # Buffers, so that the normalisation is saved with the weights.
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(network.pretrained_cfg[name]).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> Any:
        return self.network((images - self.mean) / self.std)


def load_body(backbone: Backbone, size: int) -> Body:
    """A network that gives one pooled vector an image."""
    # Only transformers need to know the size, and not all of them can vary it.
    flexible = {"img_size": size, "dynamic_img_size": True, "dynamic_img_pad": True}
    return _load(backbone, *({"num_classes": 0} | o for o in (flexible, {"img_size": size}, {})))


def load_pyramid(backbone: Backbone, levels: tuple[int, ...]) -> Body:
    """A network that gives feature maps; level `n` has stride 2 ** (n + 1)."""
    return _load(backbone, {"features_only": True, "out_indices": levels})


def _load(backbone: Backbone, *choices: dict[str, Any]) -> Body:
    """With the first choice of options that the network takes. Weights fit whole, or it fails."""
    name, arguments = _timm_arguments(backbone)
    file = backbone.weights_file
    limit_timeouts()
    try:
        if file:
            weights = read_weights(file, name)
            # Without `source`, a name from the hub would bring the hub's weights all the same.
            overlay = {"state_dict": weights.tensors, "source": None, "custom_load": False}
            arguments["pretrained_cfg_overlay"] = overlay | weights.normalisation
        with watching_fit() as fit:
            network = _create(name, [arguments | options for options in choices])
        if isinstance(network, VGG):
            # 120 million weights, fit for ImageNet. They are built all the same: the layers that
            # are drawn at random after them would otherwise start from other numbers.
            network.set_submodule("pre_logits", nn.Identity())
        if file or (arguments["pretrained"] and is_hub_name(name)):
            fit.require_whole(network)
    except Exception as error:  # the hub, safetensors and torch each raise their own kinds
        raise _not_loaded(backbone, error) from error
    for settings in (network.pretrained_cfg, network.default_cfg):
        settings.pop("state_dict", None)  # or a second copy of the weights stays in memory
    return Body(network).to(memory_format=torch.channels_last).eval()


def _create(name: str, choices: Sequence[dict[str, Any]]) -> Any:
    for options in choices[:-1]:
        with contextlib.suppress(TypeError):
            return timm.create_model(name, **options)
    return timm.create_model(name, **choices[-1])


def _timm_arguments(backbone: Backbone) -> tuple[str, dict[str, Any]]:
    name, arguments = backbone.full_name, {"pretrained": backbone.weights != "random"}
    if (stored := architecture_in(name)) and backbone.weights != "pretrained":
        # A model's files may shape its layers, but not tell timm what to read.
        reserved = inspect.signature(timm.create_model).parameters
        name = stored[0]
        arguments |= {key: value for key, value in stored[1].items() if key not in reserved}
    if is_hub_name(name):
        return reachable(name), arguments
    if not timm.is_model(name):
        close = difflib.get_close_matches(name, [*SHORT_NAMES, *timm.list_models()], n=1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        raise UserError(f"There is no backbone named '{backbone.model}'.{hint}")
    return name, arguments


def _not_loaded(backbone: Backbone, error: Exception) -> UserError:
    name, cause = backbone.full_name, " ".join(str(error).split())[:200].rstrip(".")
    if backbone.weights == "random":
        return UserError(f"Could not build {name}: {cause}.\nChoose another backbone.")
    if file := backbone.weights_file:
        return UserError(
            f"Could not load the weights of {name} from {file}: {cause}.\n"
            "Give a file that holds this whole network, or set this backbone's `model` to the "
            "network that the file holds."
        )
    return UserError(
        f"Could not load the weights of {name} from huggingface.co: {cause}.\n"
        "Check the connection, set this backbone's `weights` to a file that holds them, "
        "or choose another backbone."
    )
