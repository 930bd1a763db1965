"""What a dermoscope or a patient adds to a photo, drawn at random. The bank applies these."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.opencv import importing_opencv

with importing_opencv():
    import cv2

_FRACTION_BITS = 4  # OpenCV draws between whole pixels with fixed-point numbers


def dark_corners(image: Pixels, rng: Generator) -> Pixels:
    light = 1 - rng.uniform(0.05, 0.3) * _distance_from_centre(len(image), rng) ** 2
    return _lit(image, light)


def dark_ring(image: Pixels, rng: Generator) -> Pixels:
    radius, edge = rng.uniform(0.85, 1.3), rng.uniform(0.02, 0.2)
    light = 0.5 + (radius - _distance_from_centre(len(image), rng)) / edge
    return _lit(image, light.clip(rng.uniform(0, 0.1), 1))


def hair(image: Pixels, rng: Generator) -> Pixels:
    along = np.linspace(0, 1, 16)[:, None]
    strands = []
    for _ in range(rng.integers(1, 16)):
        start, bend, end = rng.uniform(-0.2, 1.2, (3, 2))
        strands.append((1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end)
    colour = np.array([1, 0.8, 0.7]) * rng.choice([25, 50, 100, 230])
    return _drawn(image, strands, colour, rng.uniform(0.4, 0.9))


def ruler(image: Pixels, rng: Generator) -> Pixels:
    angle = rng.uniform(0, 2 * np.pi)
    outwards, along = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    middle, gap = 0.5 + rng.uniform(0.25, 0.42) * outwards, rng.uniform(0.02, 0.07)
    marks = []
    for number in range(-rng.integers(3, 8), rng.integers(3, 8)):
        foot, length = middle + number * gap * along, 0.07 if number % 5 == 0 else 0.04
        marks.append(np.stack([foot, foot + length * outwards]))
    return _drawn(image, marks, np.full(3, 20), rng.uniform(0.5, 0.9))


def bubbles(image: Pixels, rng: Generator) -> Pixels:
    around = np.linspace(0, 2 * np.pi, 20)
    circle = np.column_stack([np.cos(around), np.sin(around)])
    rims = [rng.random(2) + rng.uniform(0.004, 0.04) * circle for _ in range(rng.integers(2, 14))]
    return _drawn(image, rims, np.full(3, 250), rng.uniform(0.3, 0.8))


def _distance_from_centre(side: int, rng: Generator) -> NDArray[np.float32]:
    """About 1 at the middle of each side. The lens is never quite centred."""
    down, across = (
        np.linspace(-1, 1, side, dtype=np.float32) + rng.uniform(-0.1, 0.1) for _ in range(2)
    )
    return np.sqrt(down[:, None] ** 2 + across**2)


def _lit(image: Pixels, light: NDArray[np.float32]) -> Pixels:
    return (image * light[..., None]).astype(np.uint8)


def _drawn(
    image: Pixels, lines: list[NDArray[np.float64]], colour: NDArray[np.float64], opacity: float
) -> Pixels:
    """`lines` are points in shares of the side."""
    points = [(line * len(image) * 2**_FRACTION_BITS).astype(np.int32) for line in lines]
    width = max(1, round(len(image) / 224))
    marked = cv2.polylines(
        image.copy(), points, False, colour.tolist(), width, cv2.LINE_AA, _FRACTION_BITS
    )
    opacity *= min(1, len(image) / 224)  # on a small image, a line is thinner than a pixel
    return np.asarray(cv2.addWeighted(marked, opacity, image, 1 - opacity, 0), np.uint8)
