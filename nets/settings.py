"""Settings that name a backbone and say how to compute."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import FieldSerializationInfo, field_serializer

from lesionforge.data.settings import Settings
from lesionforge.nets.hub import with_architecture

# The torchvision ResNet weights fine-tune in fewer steps than timm's default `a1` ones.
SHORT_NAMES = {
    "vgg16": "vgg16.tv_in1k",
    "vgg19": "vgg19.tv_in1k",
    "resnet18": "resnet18.tv_in1k",
    "resnet50": "resnet50.tv_in1k",
    "resnet101": "resnet101.tv_in1k",
    "mobilenetv1": "mobilenetv1_100.ra4_e3600_r224_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "mobilenetv3": "mobilenetv3_large_100.ra_in1k",
    "mobilenetv3_small": "mobilenetv3_small_100.lamb_in1k",
    "convnext_tiny": "convnext_tiny.in12k_ft_in1k",
    "dinov2_base": "vit_base_patch14_dinov2.lvd142m",
    "dinov2_small": "vit_small_patch14_dinov2.lvd142m",
}

Precision = Literal["float32", "bfloat16", "float16"]
Device = Literal["auto", "cpu", "cuda", "mps"]
DEVICES = get_args(Device)


class Backbone(Settings):
    model: str
    """A short name, any timm model name, or `hf-hub:OWNER/NAME` for a timm model on the hub."""
    weights: str = "pretrained"
    """`pretrained`, `random`, or the path of a safetensors or PyTorch state-dict file."""

    @property
    def full_name(self) -> str:
        return SHORT_NAMES.get(self.model.lower(), self.model)

    @property
    def timm_name(self) -> str:
        """The name to store: it builds the network again offline. For that it may ask the hub."""
        return with_architecture(self.full_name)

    @property
    def weights_file(self) -> Path | None:
        return None if self.weights in ("pretrained", "random") else Path(self.weights)

    @property
    def start(self) -> str:
        """Where the weights come from, without a path."""
        return "file" if self.weights_file else self.weights

    @field_serializer("model", "weights")
    def _by_content(self, value: str, info: FieldSerializationInfo) -> str:
        """Given a `digest` function as context, name what is meant and not how it was spelt."""
        if not info.context:
            return value
        if info.field_name == "model":
            return self.full_name
        return info.context["digest"](self.weights_file) if self.weights_file else value
