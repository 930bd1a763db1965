"""Weighted draws that stay close to their weights."""

import numpy as np
from numpy.typing import NDArray


def draw_evenly(
    weights: NDArray[np.float64], count: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Draw `count` rows in random order, each within one of its expected number of times.

    Independent draws would skip a third of the rows in every epoch.
    """
    order = rng.permutation(np.flatnonzero(weights))
    edges = np.cumsum(weights[order])
    points = (np.arange(count) + rng.random()) * (edges[-1] / max(count, 1))
    return rng.permutation(order[np.searchsorted(edges, points).clip(max=len(order) - 1)])


def cap_per_class(
    labels: NDArray[np.intp], limit: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Sorted positions of at most `limit` random rows of each class."""
    kept = [rng.permutation(np.flatnonzero(labels == label))[:limit] for label in np.unique(labels)]
    return np.sort(np.concatenate(kept))
