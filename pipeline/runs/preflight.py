"""What a worker does before training starts. Only there are the heavy libraries imported."""

from collections.abc import Sequence

from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.runs.forecast import Loop, Pace
from lesionforge.pipeline.settings.config import Config


def check(backbones: Sequence[Backbone], needs_imgaug: bool, device: str) -> tuple[str, int]:
    """Fails now on what would fail an hour later. Returns the kind of device, and its GPUs."""
    from lesionforge.data.balancing.bank import load_imgaug
    from lesionforge.ensemble.classifier import Classifier
    from lesionforge.nets.backbones import load_body
    from lesionforge.nets.device import count_gpus, pick_device

    picked = pick_device(device)
    if needs_imgaug:
        load_imgaug()
    for backbone in backbones:
        if isinstance(backbone, Recipe):
            Classifier(backbone, ["a", "b"])
        else:
            load_body(backbone, 224)
    return picked.type, count_gpus(picked)


def time_loop(loop: Loop, config: Config) -> Pace:
    from lesionforge.pipeline.runs.probe import measure

    return measure(loop, config.image_size, config.compute.device, **config.compute.arithmetic)
