"""Finding one photograph that was cropped, turned, flipped or recoloured.

Keypoints and hashes name a few candidates for each picture. Each candidate is then laid over the
picture, and is a copy if their detail agrees.
"""

from collections.abc import Container, Sequence
from concurrent.futures import Executor
from itertools import batched

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import BeginPhase, ignore_phase
from lesionforge.data.splitting.alignment import (
    QUARTER_TURNS_AND_FLIPS,
    Affine,
    agreement,
    alignments,
)
from lesionforge.data.splitting.candidates import Pair, candidate_pairs, look_alikes
from lesionforge.data.splitting.fingerprints import Fingerprints, picture
from lesionforge.data.splitting.keypoints import Keypoints
from lesionforge.data.splitting.picture_workers import picture_workers

_ROUNDS = 3
_PAIRS_AT_ONCE = 64  # not tied to the threads, since it decides which pairs are skipped


def find_copies(
    images: Selection,
    fingerprints: Fingerprints,
    threads: int = 1,
    known: int = 0,
    begin: BeginPhase = ignore_phase,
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

    def link(candidates: Sequence[Pair], workers: Executor) -> None:
        on_done = begin(len(candidates), "comparing pairs")
        for batch in batched(candidates, _PAIRS_AT_ONCE, strict=False):
            pairs = [p for p in batch if p not in tried and not linked.connected(*p)]
            tried.update(pairs)
            for pair, score in _agreements(pairs, images, keypoints, alike, workers).items():
                if score and linked.merge(*pair):
                    copies.append((*pair, score))
            on_done(len(batch))

    with picture_workers(threads, len(images)) as workers:
        link(list(alike), workers)
        searched: NDArray[np.bool_] = np.ones(len(images), bool)
        for _ in range(_ROUNDS):
            before, sets = len(copies), np.array([linked[image] for image in everything])
            link(candidate_pairs(keypoints, sets, searched), workers)
            if len(copies) == before:
                break
            # Close copies name only each other, and hide a further one. So look again among them.
            searched = np.array([linked.subset_size(image) > 1 for image in everything])
    table = pd.DataFrame(sorted(copies), columns=["first", "second", "agreement"])
    return table.astype({"first": int, "second": int, "agreement": float})


def _agreements(
    pairs: Sequence[Pair],
    images: Selection,
    keypoints: Keypoints,
    alike: Container[Pair],
    workers: Executor,
) -> dict[Pair, float]:
    """Of the pairs that can be laid over each other. Only their pictures are read."""
    both = (np.array(keypoints[list(pair)]) for pair in pairs)
    scores = {}
    for pair, ways in zip(pairs, workers.map(_ways, both, chunksize=4), strict=True):
        # A small or plain picture has too few keypoints, but its hash survives these changes.
        if ways := ways + (QUARTER_TURNS_AND_FLIPS if pair in alike else []):
            first, second = (picture(images, position) for position in pair)
            scores[pair] = workers.submit(_first_agreement, first, second, ways)
    return {pair: score.result() for pair, score in scores.items()}


def _ways(both: Keypoints) -> list[Affine]:
    return list(alignments(*both))


def _first_agreement(first: Pixels, second: Pixels, ways: Sequence[Affine]) -> float:
    return next(filter(None, (agreement(first, second, way) for way in ways)), 0.0)
