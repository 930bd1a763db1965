"""Pretrained timm networks without their heads, each with its own normalisation."""

import contextlib
import difflib
import logging
from typing import Any

import timm
import torch
from timm.models import VGG
from torch import Tensor, nn

from lesionforge.data.errors import UserError
from lesionforge.nets import own_networks  # noqa: F401  (registers them with timm)
from lesionforge.nets.settings import SHORT_NAMES, Backbone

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
    for options in (flexible, {"img_size": size}):
        with contextlib.suppress(TypeError):
            network = _create(backbone, num_classes=0, **options)
            break
    else:
        network = _create(backbone, num_classes=0)
    if isinstance(network, VGG):
        network.set_submodule("pre_logits", nn.Identity())  # 120 million weights, fit for ImageNet
    return _channels_last(Body(network))


def load_pyramid(backbone: Backbone, levels: tuple[int, ...]) -> Body:
    """A network that gives feature maps; level `n` has stride 2 ** (n + 1)."""
    return _channels_last(Body(_create(backbone, features_only=True, out_indices=levels)))


def _channels_last(body: Body) -> Body:
    return body.to(memory_format=torch.channels_last).eval()


def _create(backbone: Backbone, **options: Any) -> Any:
    name = backbone.timm_name
    if not timm.is_model(name):
        close = difflib.get_close_matches(name, [*SHORT_NAMES, *timm.list_models()], n=1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        raise UserError(f"There is no backbone named '{backbone.model}'.{hint}")
    if file := backbone.weights_file:
        options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": False}
    try:
        return timm.create_model(name, pretrained=backbone.weights != "random", **options)
    except TypeError:
        raise
    except Exception as error:  # the hub, safetensors and torch each raise their own kinds
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"Could not load the weights of {name} from {file or 'huggingface.co'}: {cause}\n"
            "Check the connection, set this backbone's `weights` to a file that holds them, "
            "or choose another backbone."
        ) from error
