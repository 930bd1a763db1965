"""Photos to predict on: files and folders, or pictures that a program holds in memory."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from lesionforge.data.errors import UserError
from lesionforge.data.sources.listing import as_text, is_image, list_files


@dataclass(frozen=True)
class Photo:
    name: str
    read: Callable[[], bytes]


def photos_in(given: Any) -> list[Photo]:
    """A path, a Pillow image, an array, a file's bytes, or several of these. A file counts once."""
    is_several = isinstance(given, np.ndarray) and given.ndim == 4
    is_one = isinstance(given, str | PathLike | bytes | Image.Image | np.ndarray) and not is_several
    photos: dict[object, Photo] = {}
    for number, item in enumerate([given] if is_one else given):
        if isinstance(item, str | PathLike):
            photos |= {Path(path).resolve(): photo for path, photo in _files(item)}
        else:
            photos[number] = Photo(f"image_{number}", partial(_as_file, _checked(item)))
    if not photos:
        raise UserError("No images were given.")
    return list(photos.values())


def _files(given: str | PathLike[str]) -> Iterator[tuple[str, Photo]]:
    source = Path(given).expanduser()
    if given == "" or not source.exists():
        raise UserError(f"'{given}' does not exist. Check the path.")
    found = [
        path for name, path in list_files(source).items() if source.is_file() or is_image(name)
    ]
    if not found:
        raise UserError(f"{source} holds no images.")
    return ((path, Photo(as_text(path), Path(path).read_bytes)) for path in found)


def _checked(item: object) -> bytes | Image.Image:
    if isinstance(item, bytes | Image.Image):
        return item
    if not isinstance(item, np.ndarray):
        raise UserError(
            f"An image is a path, a Pillow image, an array or bytes, not {type(item).__name__}."
        )
    if (
        item.dtype != np.uint8
        or item.ndim < 2
        or item.shape[2:] not in [(), (3,), (4,)]
        or not item.size
    ):
        raise UserError(
            f"An array must be uint8 RGB, as (height, width, 3), not {item.dtype} of {item.shape}."
        )
    return Image.fromarray(item)


def _as_file(picture: bytes | Image.Image) -> bytes:
    """So that one decoder serves every kind of input."""
    if isinstance(picture, bytes):
        return picture
    upright, file = ImageOps.exif_transpose(picture), io.BytesIO()
    upright.save(file, "TIFF", icc_profile=picture.info.get("icc_profile"), compression="raw")
    return file.getvalue()
