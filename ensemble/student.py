"""A small network that learns from an ensemble's probabilities, and from no label."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.calibration import average
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.feed import TrainingSet
from lesionforge.ensemble.metrics import Floats
from lesionforge.ensemble.settings import AugmentSettings

_BLENDED_SHARE = 0.5


def blended(images: Pixels, rng: Generator) -> Pixels:
    """Half of the images, each mixed with its neighbour.

    A teacher knows its training images by heart. On a mix, it shows how it weighs what it sees.
    """
    weights = rng.uniform(0, 0.5, len(images)) * (rng.random(len(images)) < _BLENDED_SHARE)
    theirs = weights.astype(np.float32)[:, None, None, None]
    return ((1 - theirs) * images + theirs * np.roll(images, 1, 0)).round().astype(np.uint8)


def lessons(images: Selection, teachers: Sequence[Floats], temperature: float) -> TrainingSet:
    softened = average(teachers) ** (1 / temperature)
    targets = (softened / softened.sum(1, keepdims=True)).astype(np.float32)
    evenly = np.ones(len(images))
    return TrainingSet(images, targets.argmax(1), evenly, evenly, targets)


def turning_only(augment: AugmentSettings) -> AugmentSettings:
    """The teachers saw each image once, so the student's view of it must keep their answer true."""
    turning = augment.model_dump(include={"rotate_degrees", "flip"})
    return AugmentSettings(**turning, zoom=min(augment.zoom, 0.1), shift=0, brightness=0, tint=0)


@torch.no_grad()
def undo_softening(student: Classifier, temperature: float) -> None:
    for parameter in student.last_layer.parameters():
        parameter.mul_(temperature)
