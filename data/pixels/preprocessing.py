"""Optional steps between the stored image and a member, in training and in prediction alike."""

from collections.abc import Collection
from typing import Any

import numpy as np

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.opencv import importing_opencv
from lesionforge.data.pixels.segmentation import lesion_mask
from lesionforge.data.pixels.selection import Selection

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


def preprocess_all(images: Selection, steps: Collection[str]) -> Pixels:
    """`images` come from one pool."""
    return np.stack([preprocess(image, steps) for image in images.pixels()])
