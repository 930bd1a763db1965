"""For a time budget: times a few steps of each training loop on this machine, on noise."""

import time
from dataclasses import dataclass, field
from functools import partial
from timeit import timeit

import numpy as np
import torch

from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.classifier import predict
from lesionforge.ensemble.feed import TrainingSet
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.gan.settings import GanSettings
from lesionforge.gan.training import train_gan
from lesionforge.nets.device import Compute
from lesionforge.pipeline.runs.forecast import Pace

_IMAGES = 32


@dataclass
class _Stopwatch:
    marks: list[float] = field(default_factory=list)

    def __call__(self, *_: object) -> None:
        if torch.cuda.is_initialized():  # a GPU queues steps
            torch.cuda.synchronize()
        self.marks.append(time.perf_counter())


def measure(settings: Recipe | GanSettings, image_size: int, compute: Compute) -> Pace:
    watch = _Stopwatch()
    noise = np.random.default_rng(0).integers(
        0, 255, (_IMAGES, image_size, image_size, 3), np.uint8
    )
    images, labels = Selection.of(noise), np.arange(_IMAGES) % 2
    steps = 12 if compute.device.type == "cpu" else 48
    if isinstance(settings, GanSettings):
        short = settings.model_copy(
            update={"total_kimg": steps * settings.batch / 1000, "snapshots": 1}
        )
        train_gan(short, images, labels, lambda _: 0.0, compute, on_step=watch)
        return Pace(float(np.median(np.diff(watch.marks))), 0.0)

    recipe = settings.model_copy(update={"steps": steps, "frozen_steps": 0, "checks": 1})
    training = TrainingSet(images, labels, np.ones(_IMAGES), np.ones(_IMAGES))
    validation = Validation(images, labels)
    model, _ = fit(recipe, AugmentSettings(), "ab", training, validation, 0, compute, on_step=watch)
    # By quarters, because the image size grows; the first step at each size is slow.
    quarters = np.diff(watch.marks, prepend=0).reshape(4, -1)
    step_seconds = float(np.quantile(quarters, 0.25, axis=1, method="lower").mean())
    # The difference leaves out the time that any prediction takes to set up.
    one, three = (timeit(partial(predict, model, images, compute, n), number=1) for n in (1, 3))
    return Pace(step_seconds, max(0.0, three - one) / (2 * _IMAGES))
