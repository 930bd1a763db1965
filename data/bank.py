"""The transform bank. This is the only module that imports imgaug."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from data.errors import UserError
from data.images import Pixels
from data.opencv import importing_opencv
from data.sampling import draw_evenly
from data.seeds import derive_rng, derive_seed
from data.selection import Selection
from data.settings import BankSettings
from data.store import in_parallel

_CHUNK = 64  # seeded by chunk, not by worker, so any number of workers gives the same pool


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


def transform(images: Selection, settings: BankSettings, threads: int = 1) -> Iterator[Pixels]:
    """One transformed copy of each image, in order. `images` come from one pool."""
    augmenters, chunks = load_imgaug(), images.chunks(_CHUNK)

    def transform_chunk(number: int) -> Pixels:
        pixels = chunks[number].pixels()
        bank = _build(augmenters, settings, pixels.shape[1])
        bank.seed_(derive_seed("bank", settings.seed, number * _CHUNK))
        return bank(images=pixels)

    for chunk in in_parallel(transform_chunk, range(len(chunks)), threads, 2 * threads):
        yield from chunk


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
