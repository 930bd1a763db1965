"""Finding the lesion with an active contour."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.segmentation import chan_vese

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.opencv import importing_opencv

with importing_opencv():
    import cv2

_SIDE = 64
_RADIUS = np.hypot(*np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j])


def lesion_mask(pixels: Pixels) -> NDArray[np.bool_]:
    """Chan and Vese's contour, on each pixel's difference in colour from the skin around it."""
    contrast = _difference_from_skin(pixels)
    start = contrast - threshold_otsu(contrast[_RADIUS < 1])
    inside = chan_vese(contrast, mu=0.1, max_num_iter=15, init_level_set=start)
    parts, count = ndimage.label(ndimage.binary_opening(inside))
    if not count:
        return np.ones(pixels.shape[:2], bool)
    centrality = np.exp(-((_RADIUS / 0.5) ** 2))
    central = 1 + ndimage.sum_labels(centrality, parts, range(1, count + 1)).argmax()
    hull = cv2.convexHull(cv2.findNonZero((parts == central).astype(np.uint8)))
    outside = ndimage.distance_transform_edt(
        cv2.fillConvexPoly(np.zeros(parts.shape), hull, [1]) == 0
    )
    return cv2.resize(outside, pixels.shape[1::-1]) <= 1  # people draw a margin


def _difference_from_skin(pixels: Pixels) -> NDArray[np.float32]:
    small = cv2.resize(pixels, (2 * _SIDE,) * 2, interpolation=cv2.INTER_AREA)
    hairless = cv2.medianBlur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((3, 3))), 5)
    small = cv2.resize(hairless, (_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    offset = lab - np.median(lab[(_RADIUS > 0.85) & (_RADIUS < 1.1)], axis=0)
    offset[..., 0] = offset[..., 0].clip(max=0)  # glare is brighter than skin, and no lesion
    distance = np.linalg.norm(offset * (1, 1.5, 1.5), axis=2)
    # The corners of a dermatoscope's picture are dark.
    fade = np.clip((1.25 - _RADIUS) / 0.5, 0, 1)
    return ((distance * fade) ** 0.7).astype(np.float32)
