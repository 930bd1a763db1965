"""The transform bank. This is the only module that imports imgaug."""

from typing import Any

import numpy as np
import pandas as pd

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
    # Seeded at creation: unseeded augmenters share one global generator between threads.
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
            augmenters.Multiply(settings.multiply, seed=0),
            augmenters.LinearContrast(settings.contrast, seed=0),
            augmenters.GaussianBlur(tuple(s * size / 256 for s in settings.blur_sigma), seed=0),
            *(_extra(augmenters, name, options) for name, options in settings.extra.items()),
        ],
        seed=0,
    )


def _extra(augmenters: Any, name: str, options: dict[str, Any]) -> Any:
    ranges = {key: tuple(value) for key, value in options.items() if isinstance(value, list)}
    try:
        return getattr(augmenters, name)(**options | ranges, seed=0)
    except Exception as error:  # imgaug raises bare exceptions and assertions
        raise UserError(f"imgaug has no transform bank.extra.{name} like this: {error}") from error
