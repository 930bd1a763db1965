"""Images as other cameras might have taken them, to judge a model by.

No model trains on these changes: the bank has none of them.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from lesionforge.data.pixels.images import Pixels

Light = NDArray[np.floating]
"""An image with values between 0 and 1."""


def from_another_camera(image: Pixels, rng: Generator) -> Pixels:
    """Every camera has colours and tones of its own. Two other faults are picked at random."""
    light: Light = image.astype(np.float32) / 255
    faults = [_FAULTS[number] for number in np.sort(rng.choice(len(_FAULTS), 2, replace=False))]
    for change in [*faults, _other_colour_filters, _other_tone_curve]:
        light = change(light, rng).clip(0, 1)
    return (light * 255).round().astype(np.uint8)


def _lit_from_one_side(light: Light, rng: Generator) -> Light:
    angle, across = rng.uniform(0, 2 * np.pi), np.linspace(0, 1, len(light))
    away = np.cos(angle) * across[:, None] + np.sin(angle) * across
    return light * (1 - rng.uniform(0.3, 0.6) * (away - away.min()) / np.ptp(away))[..., None]


def _hazy_glass(light: Light, rng: Generator) -> Light:
    haze = rng.uniform(0.15, 0.4)
    return (1 - haze) * light + haze * rng.uniform(0.3, 0.9)


def _shaken(light: Light, rng: Generator) -> Light:
    length = max(2, round(rng.uniform(0.01, 0.025) * len(light)))
    return ndimage.uniform_filter1d(light, length, axis=rng.integers(2))


def _few_pixels(light: Light, rng: Generator) -> Light:
    side = len(light)
    image = Image.fromarray((light * 255).round().astype(np.uint8))
    small = image.resize((round(side * rng.uniform(0.35, 0.6)),) * 2, Image.Resampling.BOX)
    return np.asarray(small.resize((side, side), Image.Resampling.BILINEAR)) / 255


def _other_colour_filters(light: Light, rng: Generator) -> Light:
    """Each of the sensor's channels also sees some of the others' light."""
    return light @ (np.eye(3) + rng.uniform(-0.15, 0.15, (3, 3)))


def _other_tone_curve(light: Light, rng: Generator) -> Light:
    levels = np.linspace(0, 1, 5)
    return np.interp(light, levels, np.sort(levels + rng.uniform(-0.15, 0.15, 5)))


def _sensor_noise(light: Light, rng: Generator) -> Light:
    return light + rng.normal(0, rng.uniform(0.01, 0.03), light.shape)


# In the order in which light meets them.
_FAULTS = (_lit_from_one_side, _hazy_glass, _shaken, _few_pixels, _sensor_noise)
