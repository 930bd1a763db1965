"""The transform bank. This is the only module that imports imgaug."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.opencv import importing_opencv
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.sampling import draw_evenly
from lesionforge.data.seeds import derive_rng, derive_seed
from lesionforge.data.settings import BankSettings

CHUNK = 64  # seeded by chunk, not by worker, so any number of workers gives the same pool


def load_imgaug() -> Any:
    with importing_opencv():
        import imgaug.augmenters
    return imgaug.augmenters


def choose_parents(training: pd.DataFrame, counts: pd.Series, seed: int) -> pd.DataFrame:
    """`counts[label]` rows of each class, with every real image used about equally often."""
    return pd.concat(
        rows.iloc[np.sort(draw_evenly(np.ones(len(rows)), counts[label], derive_rng(seed, label)))]
        for label, rows in training.groupby("label")
    ).reset_index(drop=True)


def transform(images: Selection, settings: BankSettings, first_row: int = 0) -> Pixels:
    """One transformed copy of each image. They are the bank's rows from `first_row` on."""
    augmenters, results = load_imgaug(), []
    for number, chunk in enumerate(images.chunks(CHUNK)):
        pixels = chunk.pixels()
        bank = _build(augmenters, settings, pixels.shape[1])
        bank.seed_(derive_seed("bank", settings.seed, first_row + number * CHUNK))
        results.append(bank(images=pixels))
    return np.concatenate(results)


def _build(augmenters: Any, settings: BankSettings, size: int) -> Any:
    """In the order in which light meets them: the skin, the lens, the sensor, the file."""
    # Seeded at creation: unseeded augmenters share one global generator between threads.
    focus = augmenters.GaussianBlur(tuple(s * size / 256 for s in settings.blur_sigma), seed=0)
    if settings.sharpen:
        sharper = augmenters.Sharpen(alpha=(0.05, 0.4), lightness=1, seed=0)
        focus = augmenters.Sometimes(settings.sharpen, sharper, focus, seed=0)
    poor_jpeg = augmenters.JpegCompression((10, 60), seed=0)
    return augmenters.Sequential(
        [
            augmenters.Fliplr(settings.flip_horizontal, seed=0),
            augmenters.Flipud(settings.flip_vertical, seed=0),
            augmenters.Affine(
                translate_percent={"x": settings.shift, "y": settings.shift},
                rotate=settings.rotate_degrees,
                scale=settings.scale,
                mode="reflect" if settings.border == "reflect" else "constant",
                seed=0,
            ),
            *_artefacts(augmenters, settings),
            augmenters.Multiply(settings.multiply, seed=0),
            augmenters.LinearContrast(settings.contrast, seed=0),
            *_colours(augmenters, settings),
            focus,
            *_sometimes(augmenters, settings.compress, poor_jpeg),
            *(_extra(augmenters, name, options) for name, options in settings.extra.items()),
        ],
        seed=0,
    )


def _artefacts(augmenters: Any, settings: BankSettings) -> Iterator[Any]:
    from lesionforge.data.balancing import artefacts  # it needs OpenCV, as imgaug does

    for share, draw in [
        (settings.hair, artefacts.hair),
        (settings.bubbles, artefacts.bubbles),
        (settings.ruler, artefacts.ruler),
        (settings.dark_corners, artefacts.dark_corners),
        (settings.dark_ring, artefacts.dark_ring),
    ]:
        drawing = augmenters.Lambda(partial(_draw_on_each, draw), seed=0)
        yield from _sometimes(augmenters, share, drawing)


def _draw_on_each(
    draw: Callable[[Pixels, Generator], Pixels], images: Pixels, random_state: Any, *_: object
) -> Pixels:
    return np.stack([draw(image, random_state.generator) for image in images])


def _colours(augmenters: Any, settings: BankSettings) -> Iterator[Any]:
    if change := settings.white_balance:
        yield augmenters.Multiply((1 - change, 1 + change), per_channel=True, seed=0)
    if change := settings.gamma:
        yield augmenters.GammaContrast((1 / (1 + change), 1 + change), seed=0)
    if change := settings.saturation:
        yield augmenters.pillike.EnhanceColor((1 - change, 1 + change), seed=0)


def _sometimes(augmenters: Any, share: float, augmenter: Any) -> Iterator[Any]:
    """What is switched off takes no place in the bank, which would change the others' seeds."""
    if share:
        yield augmenters.Sometimes(share, augmenter, seed=0)


def _extra(augmenters: Any, name: str, options: dict[str, Any]) -> Any:
    ranges = {key: tuple(value) for key, value in options.items() if isinstance(value, list)}
    try:
        return getattr(augmenters, name)(**options | ranges, seed=0)
    except Exception as error:  # imgaug raises bare exceptions and assertions
        raise UserError(f"imgaug has no transform bank.extra.{name} like this: {error}") from error
