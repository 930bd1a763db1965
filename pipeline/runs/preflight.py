"""What a worker does before training starts. Only there are the heavy libraries imported."""

from dataclasses import dataclass
from importlib import import_module

from lesionforge.ensemble.settings import Recipe
from lesionforge.gan.settings import GanSettings
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.runs.forecast import Loop, Pace
from lesionforge.pipeline.settings.config import Config

_USUAL_SIDE = 224


@dataclass(frozen=True)
class Hardware:
    device: str
    gpus: list[int]
    """The bytes of each."""
    hint: str


def import_libraries() -> None:
    import_module("lesionforge.pipeline.stages.members")


def look_at_machine(wanted_device: str) -> Hardware:
    from lesionforge.nets.device import gpu_memories, pick_device, why_no_cuda

    device = pick_device(wanted_device)
    hint = why_no_cuda() if wanted_device == "auto" else ""
    return Hardware(device.type, gpu_memories(device), hint)


def check_imgaug() -> None:
    from lesionforge.data.balancing.bank import load_imgaug

    load_imgaug()


def check_network(network: Backbone | GanSettings, device: str) -> float:
    """Fails now on what would fail an hour later. Returns its effort for each pixel."""
    from lesionforge.ensemble.classifier import Classifier
    from lesionforge.gan.discriminator import Pyramid
    from lesionforge.nets.backbones import load_body
    from lesionforge.nets.effort import effort_per_pixel

    if isinstance(network, GanSettings):
        return effort_per_pixel(Pyramid(network), network.size, device)
    if isinstance(network, Recipe):
        return effort_per_pixel(Classifier(network, ["a", "b"]).body, network.size, device)
    return effort_per_pixel(load_body(network, _USUAL_SIDE), _USUAL_SIDE, device)


def time_loop(loop: Loop, config: Config) -> Pace:
    from lesionforge.pipeline.runs.probe import measure
    from lesionforge.pipeline.stages.training_job import own_compute

    wanted = config.compute
    compute = own_compute(wanted.device, graphs=wanted.graphs, **wanted.arithmetic)
    return measure(loop, config.image_size, compute)
