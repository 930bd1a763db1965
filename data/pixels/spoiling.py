"""Poor photos made from good ones, to try a model's checks on."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageFilter

from lesionforge.data.pixels.images import Pixels


def lit(image: Pixels, gain: ArrayLike) -> Pixels:
    """`gain` is one number, one for each channel, or one for each pixel."""
    return (image * np.asarray(gain)).round().clip(0, 255).astype(np.uint8)


def blurred(image: Pixels, share_of_side: float) -> Pixels:
    blur = ImageFilter.GaussianBlur(share_of_side * len(image))
    return np.asarray(Image.fromarray(image).filter(blur))


def in_dark_ring(image: Pixels, radius: float) -> Pixels:
    """At radius 1, the ring's soft edge touches the sides."""
    down, across = (np.linspace(-1, 1, side) for side in image.shape[:2])
    beyond = np.hypot(down[:, None], across) - radius
    return lit(image, (0.5 - 10 * beyond).clip(0, 1)[..., None])


def grey(image: Pixels) -> Pixels:
    return np.asarray(Image.fromarray(image).convert("L").convert("RGB"))


def flat(image: Pixels) -> Pixels:
    return lit(np.ones_like(image), image.mean((0, 1)))


SPOILERS: dict[str, Callable[[Pixels], Pixels]] = {
    "exposure x0.5": partial(lit, gain=0.5),
    "exposure x0.3": partial(lit, gain=0.3),
    "exposure x2": partial(lit, gain=2),
    "slightly blurred": partial(blurred, share_of_side=0.005),
    "blurred": partial(blurred, share_of_side=0.015),
    "slightly warm light": partial(lit, gain=(1.1, 1, 0.85)),
    "warm light": partial(lit, gain=(1.15, 1, 0.75)),
    "dark ring": partial(in_dark_ring, radius=1),
    "grey": grey,
    "flat": flat,
}
