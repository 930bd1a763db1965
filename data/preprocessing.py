"""Optional steps between the stored image and a member, in training and in prediction alike."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from data.images import Pixels
from data.opencv import importing_opencv
from data.segmentation import lesion_mask
from data.selection import Selection
from data.store import in_parallel

with importing_opencv():
    import cv2


def preprocess(original: Pixels, steps: Collection[str]) -> Pixels:
    pixels: Any = np.ascontiguousarray(original)
    if "denoise" in steps:
        pixels = cv2.medianBlur(pixels, 3)
    if "clahe" in steps:
        lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab)
        lab[..., 0] = cv2.createCLAHE(2.0, (8, 8)).apply(lab[..., 0].copy())
        pixels = cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)
    if "segment" in steps:  # of the original: CLAHE evens out the contrast that the contour needs
        pixels = pixels * lesion_mask(original)[..., None]
    return pixels


def preprocess_all(images: Selection, steps: Collection[str], threads: int = 1) -> Iterator[Pixels]:
    def one(position: int) -> Pixels:
        return preprocess(images.pools[images.sources[position]][images.rows[position]], steps)

    return in_parallel(one, range(len(images)), threads, 256)
