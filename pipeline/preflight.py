"""Checks that must fail before training starts, not an hour into it."""

from collections.abc import Sequence

from data.bank import load_imgaug
from ensemble.classifier import Classifier
from ensemble.settings import Recipe
from nets.backbones import load_body
from nets.device import count_gpus, pick_device
from nets.settings import Backbone


def check(backbones: Sequence[Backbone], needs_bank: bool, device: str) -> tuple[str, int]:
    """Fetches and loads every backbone's weights. Returns the kind of device, and its GPUs."""
    picked = pick_device(device)
    if needs_bank:
        load_imgaug()
    for backbone in backbones:
        if isinstance(backbone, Recipe):
            Classifier(backbone, ["a", "b"])
        else:
            load_body(backbone, 224)
    return picked.type, count_gpus(picked)
