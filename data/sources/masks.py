"""Segmentation masks among the images. Their names vary, so their pixels decide."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image

from lesionforge.data.pixels.formats import is_usual
from lesionforge.data.pixels.images import FORMATS

_SAMPLED, _SIDE = 3, 128
_MOST_PIXELS = 50_000_000
_FEW_COLOURS, _NEARLY_ALL = 8, 0.97
_JPEG_NOISE = 40
_BLACK, _WHITE = 0, 0xFFFFFF
_NUMBERED_WORD = re.compile(r"[a-zA-Z]*\d(?:[\da-fA-F]*\d)?")
_BLANK, _MASK, _PHOTO = "blank", "mask", "photo"


def find_masks(images: Sequence[str], read: Callable[[str], bytes]) -> set[str]:
    """Files are looked at one by one only where a sample of their kind holds a mask."""
    masks: set[str] = set()
    for kind in _kinds(images):
        sample = kind[:: max(1, len(kind) // _SAMPLED)]
        if any(_look(name, read) == _MASK for name in sample):
            looks = {name: _look(name, read) for name in kind}
            # Among masks alone, a blank one marks no lesion. Among photos, it is a poor photo.
            wanted = [_MASK] if _PHOTO in looks.values() else [_MASK, _BLANK]
            masks.update(name for name, look in looks.items() if look in wanted)
    return set() if len(masks) == len(images) else masks


def _kinds(images: Sequence[str]) -> Iterator[list[str]]:
    """Files whose paths differ only in words that hold a digit, or that no other file has."""
    by_shape = defaultdict(list)
    for name in images:
        if is_usual(name):
            by_shape[_NUMBERED_WORD.sub("0", name)].append(name)
    singles = defaultdict(list)
    for shape, names in by_shape.items():
        if len(names) > 1:
            yield names
        else:
            folder, _, file = shape.rpartition("/")
            singles[folder, *re.split(r"[^a-zA-Z0]+", file)[1:][-2:]].append(names[0])
    yield from singles.values()


def _look(name: str, read: Callable[[str], bytes]) -> str:
    try:
        with Image.open(io.BytesIO(read(name)), formats=FORMATS) as image:
            if image.width * image.height > _MOST_PIXELS:
                return _PHOTO
            small, is_lossy = (
                image.resize((_SIDE, _SIDE), Image.Resampling.NEAREST),
                image.format == "JPEG",
            )
    except Exception:  # it is listed as unreadable when it is decoded
        return _PHOTO
    if small.mode.startswith("I"):  # converting would clip 16 bits, and leave two colours
        pixels = np.asarray(small, np.int64)
    else:
        rgb = np.asarray(small.convert("RGB"), np.int64)
        if is_lossy:
            rgb = np.select([rgb < _JPEG_NOISE, rgb > 255 - _JPEG_NOISE], [0, 255], rgb)
        pixels = np.dot(rgb, [1 << 16, 1 << 8, 1])
    colours, counts = np.unique(pixels, return_counts=True)
    if len(colours) == 1:
        return _BLANK
    plain = np.isin(colours, (_BLACK, _WHITE)) if is_lossy else np.argsort(-counts)[:_FEW_COLOURS]
    is_drawn = len(colours[plain]) > 1 and counts[plain].sum() >= _NEARLY_ALL * pixels.size
    return _MASK if is_drawn and _BLACK in colours[plain] else _PHOTO
