"""Pictures that are nearly the same: saved again, resized, brightened, flipped or turned."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from scipy.fft import dctn

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.seeds import derive_rng

Hashes = NDArray[np.uint8]
"""(images, 32): the signs of each picture's 16 x 16 lowest frequencies."""

MIN_SIMILARITY = 0.85
_SIDE = 16
HASH_BYTES = _SIDE**2 // 8
_SORTS, _BYTES_A_SORT = 32, 3


def picture_hash(pixels: Pixels) -> Hashes:
    grey = Image.fromarray(pixels).convert("L").resize((2 * _SIDE,) * 2, Image.Resampling.BILINEAR)
    return np.packbits(dctn(np.asarray(grey, np.float32))[:_SIDE, :_SIDE] > 0)


def picture_hashes(images: Selection) -> Hashes:
    hashes = np.empty((len(images), HASH_BYTES), np.uint8)
    for positions, pixels in images.read():
        hashes[positions] = list(map(picture_hash, pixels))
    return hashes


def near_pairs(hashes: Hashes) -> pd.DataFrame:
    """`first` < `second`, and the share of their bits that agree, most alike first.

    Only neighbours in a sort on a few random bytes are compared, so the work is about linear.
    """
    count, rng = len(hashes), derive_rng("near duplicates")
    turned = np.concatenate([_oriented(hashes, view) for view in range(8)])
    found = []
    for _ in range(_SORTS):
        chosen = rng.choice(hashes.shape[1], _BYTES_A_SORT, replace=False)
        keys = turned[:, chosen] @ 256 ** np.arange(_BYTES_A_SORT)
        order = np.argsort(keys + rng.random(len(keys)))  # ties fall differently each time
        tied = np.flatnonzero(np.diff(keys[order]) == 0)
        left, right = order[tied], order[tied + 1]
        similarity = 1 - np.bitwise_count(turned[left] ^ turned[right]).sum(1) / _SIDE**2
        first, second = np.sort([left % count, right % count], axis=0)
        pairs = pd.DataFrame({"first": first, "second": second, "similarity": similarity})
        found.append(pairs[(similarity >= MIN_SIMILARITY) & (first != second)])
    table = pd.concat(found).sort_values("similarity", ascending=False, kind="stable")
    return table.drop_duplicates(["first", "second"], ignore_index=True)


def _oriented(hashes: Hashes, view: int) -> Hashes:
    """A flip changes the sign of every odd frequency along its axis."""
    signs = np.unpackbits(hashes, axis=1).reshape(-1, _SIDE, _SIDE)
    signs[:, 1::2] ^= view & 1
    signs[:, :, 1::2] ^= view >> 1 & 1
    return np.packbits((signs.mT if view & 4 else signs).reshape(len(signs), -1), axis=1)
