"""Which known photograph each of some new pictures is a copy of."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.splitting.copies import find_copies
from lesionforge.data.splitting.fingerprints import Fingerprints

_SEARCH_SIDE = 112  # keypoints are placed far better on a small picture once it is enlarged


def originals_of(new: Selection, known: Selection, threads: int = 1) -> NDArray[np.intp]:
    """A position in `known`, or -1. Each selection has one pool."""
    pools = {"known": known.pools[known.sources[0]], "new": new.pools[new.sources[0]]}
    detail = min(pool.shape[1] for pool in pools.values())
    both = Selection(
        {name: cast(Pixels, _EquallySharp(pool, detail)) for name, pool in pools.items()},
        np.repeat(list(pools), [len(known), len(new)]),
        np.concatenate([known.rows, new.rows]),
    )
    pairs = find_copies(both, Fingerprints.of(both, threads=threads), threads, len(known))
    linked = DisjointSet(range(len(both)))
    for first, second in zip(pairs["first"], pairs["second"], strict=True):
        linked.merge(first, second)
    earliest = np.empty(len(both), np.intp)
    for photograph in linked.subsets():
        earliest[list(photograph)] = min(photograph)
    return np.where(earliest < len(known), earliest, -1)[len(known) :]


@dataclass(frozen=True)
class _EquallySharp:
    """A pool whose pictures are read with no more detail than the other pool's."""

    pool: Pixels
    detail: int

    def __getitem__(self, rows: Any) -> Pixels:
        if np.ndim(rows):
            return np.stack([self[row] for row in rows])
        image = Image.fromarray(self.pool[rows])
        for side in (self.detail, max(self.detail, _SEARCH_SIDE)):
            image = image.resize((side, side), Image.Resampling.BICUBIC)
        return np.asarray(image)
