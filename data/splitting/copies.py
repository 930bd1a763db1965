"""Finding one photograph that was cropped, turned, flipped or recoloured.

Keypoints and hashes name a few candidates for each picture. Each candidate is then laid over the
picture, and is a copy if their detail agrees.
"""

from collections.abc import Sequence
from itertools import batched, chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.splitting.alignment import QUARTER_TURNS_AND_FLIPS, agreement, alignments
from lesionforge.data.splitting.candidates import Pair, candidate_pairs, look_alikes
from lesionforge.data.splitting.fingerprints import Fingerprints, picture
from lesionforge.data.splitting.picture_threads import picture_threads

_ROUNDS = 3
_PAIRS_AT_ONCE = 64  # not tied to the threads, since it decides which pairs are skipped


def find_copies(
    images: Selection, fingerprints: Fingerprints, threads: int = 1, known: int = 0
) -> pd.DataFrame:
    """`first` < `second` and their `agreement`: enough pairs to link all copies of each photo.

    The first `known` images count as linked already, so no pair lies among them.
    """
    keypoints, everything = fingerprints.keypoints, range(len(images))
    alike = dict.fromkeys(look_alikes(fingerprints.hashes, known))
    linked = DisjointSet(everything)
    for image in range(known):
        linked.merge(0, image)
    copies: list[tuple[int, int, float]] = []
    tried: set[Pair] = set()

    def confirm(pair: Pair) -> float:
        first, second = pair
        # A small or plain picture has too few keypoints, but its hash survives these changes.
        whole_frame = QUARTER_TURNS_AND_FLIPS if pair in alike else []
        ways = chain(alignments(keypoints[first], keypoints[second]), whole_frame)
        scores = (agreement(picture(images, first), picture(images, second), way) for way in ways)
        return next(filter(None, scores), 0.0)

    def link(candidates: Sequence[Pair]) -> None:
        with picture_threads(threads) as workers:
            for batch in batched(candidates, _PAIRS_AT_ONCE, strict=False):
                pairs = [p for p in batch if p not in tried and not linked.connected(*p)]
                tried.update(pairs)
                for pair, score in zip(pairs, workers.map(confirm, pairs), strict=True):
                    if score and linked.merge(*pair):
                        copies.append((*pair, score))

    link(list(alike))
    searched: NDArray[np.bool_] = np.ones(len(images), bool)
    for _ in range(_ROUNDS):
        before, sets = len(copies), np.array([linked[image] for image in everything])
        link(candidate_pairs(keypoints, sets, searched))
        if len(copies) == before:
            break
        # Close copies name only each other, and hide a further one. So look again among them.
        searched = np.array([linked.subset_size(image) > 1 for image in everything])
    table = pd.DataFrame(sorted(copies), columns=["first", "second", "agreement"])
    return table.astype({"first": int, "second": int, "agreement": float})
