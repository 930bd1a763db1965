"""HAM10000's two small copies, which hold pixels and class numbers, shown as class folders."""

import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.images import Pixels, encode
from lesionforge.data.settings import SPLITS

# The two number the same classes differently.
_HMNIST_CLASSES = ("akiec", "bcc", "bkl", "df", "nv", "vasc", "mel")
_MEDMNIST_CLASSES = ("akiec", "bcc", "bkl", "df", "mel", "nv", "vasc")
_HMNIST_SHAPES = {2352: (28, 28, 3), 784: (28, 28), 192: (8, 8, 3), 64: (8, 8)}

Images = Iterator[tuple[str, Callable[[], bytes]]]


def is_hmnist(content: bytes) -> bool:
    return b"pixel0000" in content[:32]


def hmnist_images(file: BinaryIO) -> Images:
    try:
        table = pd.read_csv(file, dtype=np.uint8)
        labels, pixels = table.pop("label").to_numpy(), table.to_numpy()
        images = pixels.reshape(-1, *_HMNIST_SHAPES[pixels.shape[1]])
    except (ValueError, KeyError) as error:
        raise UserError(f"This pixel table is not laid out like hmnist's: {error}") from error
    return _as_files("", images, labels, _HMNIST_CLASSES)


def medmnist_images(path: Path) -> Images:
    try:
        with np.load(path) as arrays:
            for split in SPLITS:
                images, labels = arrays[f"{split}_images"], arrays[f"{split}_labels"].ravel()
                yield from _as_files(split, images, labels, _MEDMNIST_CLASSES)
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path.name} is not laid out like DermaMNIST: {error}") from error


def _as_files(split: str, images: Pixels, labels: Pixels, classes: tuple[str, ...]) -> Images:
    if images.dtype != np.uint8 or labels.max(initial=0) >= len(classes):
        raise UserError("Expected 8-bit pixels, and HAM10000's class numbers 0 to 6.")
    for row, (image, label) in enumerate(zip(images, labels, strict=True)):
        name = f"{split}/{classes[int(label)]}/{split or 'row'}_{row:05}.png"
        yield name.lstrip("/"), partial(encode, image)
