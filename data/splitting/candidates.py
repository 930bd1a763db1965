"""Which pictures are worth comparing: those that share keypoints, or have like hashes."""

import numpy as np
from numpy.typing import NDArray

from lesionforge.data.seeds import derive_rng
from lesionforge.data.splitting.keypoints import PER_IMAGE, Keypoints, distances
from lesionforge.data.splitting.near_duplicates import Hashes, near_pairs

Pair = tuple[int, int]

_SORTS, _NEIGHBOURS = 24, 3
_MAX_DISTANCE = 24
_MIN_VOTES, _CANDIDATES = 2, 3
_AT_ONCE = 2**16


def candidate_pairs(
    keypoints: Keypoints, sets: NDArray[np.intp], searched: NDArray[np.bool_]
) -> list[Pair]:
    """Among the `searched` images, the likeliest first. No pair lies within one of the `sets`."""
    used = keypoints["used"] & searched[:, None]
    nearest = _nearest_images(keypoints.ravel(), used.ravel(), sets).reshape(keypoints.shape)
    found = []
    for image in np.flatnonzero((nearest >= 0).sum(1) >= _MIN_VOTES):
        row = nearest[image]
        others, votes = np.unique(row[row >= 0], return_counts=True)
        for best in np.argsort(-votes, kind="stable")[:_CANDIDATES]:
            if votes[best] >= _MIN_VOTES:
                found.append((-votes[best], *sorted((image, others[best]))))
    return list(dict.fromkeys((int(first), int(second)) for _, first, second in sorted(found)))


def look_alikes(hashes: Hashes, known: int) -> list[Pair]:
    """Each picture after the `known` ones, with the earlier one whose hash is most like its own."""
    pairs = near_pairs(hashes).drop_duplicates("second")
    pairs = pairs[pairs["second"] >= known]
    return list(zip(pairs["first"].tolist(), pairs["second"].tolist(), strict=True))


def _nearest_images(
    keypoints: Keypoints, used: NDArray[np.bool_], sets: NDArray[np.intp]
) -> NDArray[np.int32]:
    """For each keypoint, the image of another set that has the most similar one, or -1.

    Only neighbours in a sort on a few random bytes are compared, so the work is about linear.
    """
    nearest = np.full(len(keypoints), -1, np.int32)
    least = np.full(len(keypoints), _MAX_DISTANCE + 1, np.uint8)
    rng = derive_rng("similar keypoints")
    for _ in range(_SORTS):
        order = _sorted_by_bytes(keypoints, used, rng.choice(16, 4, replace=False))
        for start in range(0, len(order), _AT_ONCE):
            rows = (order[start : start + _AT_ONCE + _NEIGHBOURS] & 0xFFFFFFFF).astype(np.intp)
            rows = rows[_is_near_another_set(sets[rows // PER_IMAGE])]
            codes = keypoints.take(rows)["code"]
            for step in range(1, _NEIGHBOURS + 1):
                distance = distances(codes[:-step], codes[step:])
                near = np.flatnonzero(distance <= _MAX_DISTANCE)
                near = near[sets[rows[near] // PER_IMAGE] != sets[rows[near + step] // PER_IMAGE]]
                for own, other in (rows[near], rows[near + step]), (rows[near + step], rows[near]):
                    better = distance[near] < least[own]
                    least[own[better]] = distance[near[better]]
                    nearest[own[better]] = other[better] // PER_IMAGE
    return nearest


def _is_near_another_set(sets: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Beside a large known set, few keypoints are, and only their codes need to be read."""
    is_near = np.zeros(len(sets), bool)
    for step in range(1, _NEIGHBOURS + 1):
        differs = sets[:-step] != sets[step:]
        is_near[:-step] |= differs
        is_near[step:] |= differs
    return is_near


def _sorted_by_bytes(
    keypoints: Keypoints, used: NDArray[np.bool_], chosen: NDArray[np.int64]
) -> NDArray[np.uint64]:
    """Four bytes of each used code above its row number: sorting these in place saves memory."""
    keys = np.empty(np.count_nonzero(used), "<u8")
    filled = 0
    for start in range(0, len(keypoints), _AT_ONCE):
        codes = keypoints["code"][start : start + _AT_ONCE].view(np.uint8)
        part = np.arange(start, start + len(codes), dtype="<u8")
        for place, byte in enumerate(chosen, 4):
            part.view(np.uint8)[place::8] = codes[:, byte]
        part = part[used[start : start + _AT_ONCE]]
        keys[filled : filled + len(part)] = part
        filled += len(part)
    keys.sort()
    return keys
