"""Whether two pictures show one photograph: laid over each other, their fine detail must agree."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.opencv import importing_opencv
from lesionforge.data.splitting.keypoints import Keypoints, distances

with importing_opencv():
    import cv2

Plane = NDArray[Any]
"""Grey levels or detail, as float32. OpenCV's annotations keep no type."""
Affine = NDArray[Any]
"""(2, 3): takes a place in one picture to the same place in another."""

# A blurred or enlarged copy has only noise at the finer side, so a coarser look follows.
_AGREEMENT_BY_SIDE = {128: 0.65, 64: 0.9}
_HOPELESS = 0.2
_MAX_DISTANCE, _BEST_MATCHES, _MIN_PLACES = 42, 20, 4
_SAME_PLACE = 6  # in 256ths of the side
_MAX_ZOOM, _MAX_STRETCH = 4, 2.2
_FLAT_GREY_LEVELS = 0.05
_MIN_AREA = 0.25
_CHANCE_DEVIATIONS = 3

QUARTER_TURNS_AND_FLIPS: list[Affine] = [
    np.column_stack([axes * signs, (1 - (axes * signs).sum(1)) / 2])
    for axes in (np.eye(2), np.eye(2)[::-1])
    for signs in product((1, -1), repeat=2)
]


def alignments(first: Keypoints, second: Keypoints) -> Iterator[Affine]:
    """The ways, unflipped and flipped, in which several like keypoints fall on each other.

    Places run from 0 to 1.
    """
    first, second = first[first["used"]], second[second["used"]]
    if min(len(first), len(second)) < _MIN_PLACES:
        return
    distance = distances(first["code"][:, None], second["code"])
    best_first = np.argsort(distance.min(1), kind="stable")
    matched = best_first[distance.min(1)[best_first] <= _MAX_DISTANCE]
    first, second = first[matched], second[distance.argmin(1)[matched]]
    flips = first["mirrored"] != second["mirrored"]
    for flipped in dict.fromkeys(flips.tolist()):
        places = np.stack([first["place"], second["place"]])[:, flips == flipped]
        for side in range(2):  # a spot that was found several times counts once
            _, distinct = np.unique(places[side] // _SAME_PLACE @ [256, 1], return_index=True)
            places = places[:, np.sort(distinct)]
        if places.shape[1] < _MIN_PLACES:
            continue
        source, target = np.ascontiguousarray((places[:, :_BEST_MATCHES] + 0.5) / 256, np.float32)
        affine, fits = cv2.estimateAffine2D(
            source, target, ransacReprojThreshold=0.02, maxIters=500
        )
        if affine is not None and fits.sum() >= _MIN_PLACES and _is_plausible(affine, flipped):
            yield affine


def _is_plausible(affine: Affine, flipped: bool) -> bool:
    if not np.isfinite(affine).all():
        return False
    most, least = np.linalg.svd(affine[:, :2], compute_uv=False)
    in_range = least > 1 / _MAX_ZOOM and most < min(_MAX_ZOOM, _MAX_STRETCH * least)
    return bool(in_range and (np.linalg.det(affine[:, :2]) < 0) == flipped)


def agreement(first: Pixels, second: Pixels, affine: Affine) -> float:
    """The correlation of their detail, near 1 for copies; 0 unless it proves one photograph."""
    zoom = np.sqrt(abs(np.linalg.det(affine[:, :2])))
    if zoom < 1:
        wide, close, close_to_wide, zoom = second, first, affine, 1 / zoom
    else:
        wide, close, close_to_wide = first, second, cv2.invertAffineTransform(affine)
    for side, least in _AGREEMENT_BY_SIDE.items():
        # At these sizes, a pixel of either picture covers the same patch of skin.
        wide_side = min(len(wide), round(side * zoom**0.5))
        close_side = round(wide_side / zoom)
        wide_detail, close_detail = _detail(wide, wide_side), _detail(close, close_side)
        linear = close_to_wide[:, :2] * wide_side / close_side
        shift = close_to_wide[:, 2] * wide_side + linear.sum(1) / 2 - 0.5  # between pixel centres
        warp = np.column_stack([linear, shift]).astype(np.float32)
        score, by_chance = _compare(wide_detail, close_detail, warp)
        if score < _HOPELESS:
            break
        if score < max(least, by_chance):
            warp = _refined(wide_detail, close_detail, warp)
            score, by_chance = _compare(wide_detail, close_detail, warp)
        if score >= max(least, by_chance):
            return score
        if len(wide) <= min(_AGREEMENT_BY_SIDE):  # a coarser look would be the same one
            break
    return 0.0


def _refined(wide: Plane, close: Plane, warp: Affine) -> Affine:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3)
    try:
        return cv2.findTransformECC(close, wide, warp.copy(), criteria=stop)[1]
    except cv2.error:  # it did not converge
        return warp


def _detail(image: Pixels, side: int) -> Plane:
    """Fine detail at an even contrast, so that a ruler counts for its area alone. 0 where flat."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)
    detail: Plane = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 1.6)
    contrast = np.sqrt(cv2.blur(detail**2, (7, 7)).clip(0))
    return np.where(contrast > _FLAT_GREY_LEVELS, detail / (contrast + 0.1), 0)


def _compare(wide: Plane, close: Plane, warp: Affine) -> tuple[float, float]:
    """How well they agree, and the most that chance could give."""
    side, flags = len(close), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid_over = cv2.warpAffine(wide, warp, (side, side), flags=flags)
    # The middle must agree too: a shared ring, ruler or caption lies around the lesion.
    middle = (slice(side // 4, side - side // 4),) * 2
    whole, inner = _correlation(laid_over, close), _correlation(laid_over[middle], close[middle])
    # A few blotches can agree by chance. Fisher's z of a correlation spreads as 1 / sqrt(count).
    by_chance = np.tanh(_CHANCE_DEVIATIONS / np.sqrt(1 + _shared_blotches(laid_over, close)))
    return float(np.sqrt(whole * inner)), by_chance


def _correlation(first: Plane, second: Plane) -> float:
    shared = (first != 0) & (second != 0)
    if shared.mean() < _MIN_AREA:
        return 0.0
    first, second = first[shared], second[shared]
    return max(0.0, float(first @ second / np.sqrt((first @ first) * (second @ second))))


def _shared_blotches(first: Plane, second: Plane) -> float:
    """About how many blotches have their edges in the same places. Grain cancels out."""
    shared = (first != 0) & (second != 0)
    signs = np.sign([first, second]) * shared
    edges = []
    for axis in (1, 2):
        steps = np.trunc(np.diff(signs, axis=axis) / 2)  # 1 or -1 where the sign turns
        edges.append(max(0.0, float((steps[0] * steps[1]).sum())))
    return edges[0] * edges[1] / max(int(np.count_nonzero(shared)), 1)
