"""How closely one set of feature vectors resembles another."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import euclidean_distances

from lesionforge.nets.features import Features

NEIGHBOURS = 3


def kid(first: Features, second: Features) -> float:
    """Kernel inception distance: unbiased, so sets from one source score about 0."""

    def kernel(a: Features, b: Features) -> NDArray[np.float64]:
        return ((a @ b.T).astype(np.float64) / a.shape[1] + 1) ** 3

    within = _off_diagonal_mean(kernel(first, first)) + _off_diagonal_mean(kernel(second, second))
    return float(within - 2 * kernel(first, second).mean())


def variety(features: Features) -> float:
    """Mean distance between two members of the set."""
    return _off_diagonal_mean(euclidean_distances(features))


def coverage(real: Features, other: Features) -> float:
    """Share of real images with one of `other` nearer than their third real neighbour."""
    radius = np.sort(euclidean_distances(real), axis=1)[:, min(NEIGHBOURS, len(real) - 1)]
    return float((euclidean_distances(real, other).min(1) <= radius).mean())


def neighbour_distance(queries: Features, real: Features) -> NDArray[np.float32]:
    """Each query's mean distance to its nearest real images."""
    return np.sort(euclidean_distances(queries, real), axis=1)[:, :NEIGHBOURS].mean(1)


def spread_out_order(features: Features) -> list[int]:
    """Positions, each as far as possible from all that come before it."""
    order, gaps = [], np.full(len(features), np.inf)
    squares = (features**2).sum(1)
    for _ in range(len(features)):
        order.append(last := int(gaps.argmax()))
        gaps = np.minimum(gaps, squares + squares[last] - 2 * features @ features[last])
        gaps[last] = -np.inf
    return order


def _off_diagonal_mean(matrix: NDArray[np.floating]) -> float:
    count = len(matrix)
    return float((matrix.sum() - matrix.trace()) / (count * (count - 1))) if count > 1 else np.nan
