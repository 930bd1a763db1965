"""Checks that must fail before training starts, not an hour into it."""

from collections.abc import Sequence

from data.bank import load_imgaug
from ensemble.classifier import Classifier
from ensemble.settings import Recipe
from nets.backbones import load_body
from nets.device import pick_device
from nets.settings import Backbone


def check(backbones: Sequence[Backbone], needs_bank: bool, device: str) -> str:
    """Fetches and loads every backbone's weights. Returns the kind of device in use."""
    kind = pick_device(device).type
    if needs_bank:
        load_imgaug()
    for backbone in backbones:
        if isinstance(backbone, Recipe):
            Classifier(backbone, ["a", "b"])
        else:
            load_body(backbone, 224)
    return kind
