"""One picture that shows a few samples of each class."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from lesionforge.data.pixels.images import Pixels

_COLUMNS, _TILES = 12, 144
_SIDE, _CAPTION = 96, 22


def write_contact_sheet(path: Path, samples: pd.DataFrame, pool: Pixels) -> None:
    by_class = samples.groupby("label")["row"]
    each = _COLUMNS * max(1, _TILES // _COLUMNS // len(by_class))
    strips = [_strip(str(label), pool[rows.to_numpy()[:each]]) for label, rows in by_class]
    Image.fromarray(np.vstack(strips)).save(path)


def _strip(label: str, images: Pixels) -> Pixels:
    height = _CAPTION + _SIDE * math.ceil(len(images) / _COLUMNS)
    strip = Image.new("RGB", (_COLUMNS * _SIDE, height), "white")
    caption = f"{label} (generated)"
    ImageDraw.Draw(strip).text((2, 3), caption, "black", ImageFont.load_default(14))
    for number, image in enumerate(images):
        row, column = divmod(number, _COLUMNS)
        tile = Image.fromarray(image).resize((_SIDE - 2, _SIDE - 2))
        strip.paste(tile, (column * _SIDE, _CAPTION + row * _SIDE))
    return np.asarray(strip)
