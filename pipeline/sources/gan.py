"""The GAN: a generator that learns from the training images, and its samples."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionforge.pipeline.engine.tasks import Inputs, Operation, Task
from lesionforge.pipeline.plan.supply import Fold, Supply
from lesionforge.pipeline.settings.config import Config

if TYPE_CHECKING:
    from lesionforge.data.pixels.images import Pixels
    from lesionforge.data.pixels.selection import Selection

TRAIN_GAN = Operation(
    "stages.gan:train",
    stage="gan",
    version=1,
    outputs=("generator.safetensors", "snapshots.json", "sheets.npy", "summary.json"),
    publishes_while_running=True,  # its sample sheets are worth seeing while it trains
)
DRAW_SAMPLES = Operation(
    "stages.gan:draw_samples", stage="gan", version=1, outputs=("images.npy", "samples.json")
)


def training(fold: Fold) -> Task:
    config = fold.config
    settings = {"gan": config.gan, "judge": config.gate.judge, "reference": config.gate.reference}
    settings |= config.compute.arithmetic
    start: Inputs = {"start": Path(config.start.generator)} if config.start.generator else {}
    return fold.task("train GAN", TRAIN_GAN, fold.real_training | start, settings)


def supply(fold: Fold, name: str) -> Supply:
    trained = training(fold)
    inputs: Inputs = {"generator": trained["generator.safetensors"]}
    settings = {"count": fold.config.gate.samples, **fold.config.compute.arithmetic}
    drawn = fold.task("draw samples", DRAW_SAMPLES, inputs, settings)
    return Supply(
        drawn["images.npy"],
        drawn["samples.json"],
        history={"snapshots": trained["snapshots.json"], "sheets": trained["sheets.npy"]},
    )


def look_settings(config: Config) -> dict[str, Any]:
    return {"gan_size": config.gan.size}


def imitate(real: Selection, settings: Mapping[str, Any]) -> Pixels:
    from lesionforge.nets.batches import load_resized

    return load_resized(real, settings["gan_size"]).permute(0, 2, 3, 1).numpy()
