"""How close an image comes to a training image, in any of its eight orientations."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data.selection import Selection
from nets.batches import load_resized, oriented

_SIDE = 32
_BLOCK = 2048


def fingerprints(images: Selection) -> Tensor:
    """Small grey pictures without their mean, so that noise, tint and brightness hide no copy."""
    grey = load_resized(images, _SIDE).float().mean(1, keepdim=True)
    return (grey - grey.mean((2, 3), keepdim=True)).contiguous()


def nearest(
    queries: Tensor,
    training: Tensor,
    query_groups: NDArray[np.intp] | None = None,
    training_groups: NDArray[np.intp] | None = None,
) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.intp]]:
    """Each query's nearest training image, their RMS difference in grey levels, and the
    orientation of the query at which they meet.

    Given groups, images of a query's own group do not count.
    """
    distance = torch.full((len(queries),), torch.inf)
    position = torch.zeros(len(queries), dtype=torch.long)
    for first in range(0, len(queries), _BLOCK):
        rows = slice(first, first + _BLOCK)
        views = [oriented(queries[rows], view).flatten(1) for view in range(8)]
        for start in range(0, len(training), _BLOCK):
            columns = slice(start, start + _BLOCK)
            block = training[columns].flatten(1)
            overlap = views[0] @ block.T
            for view in views[1:]:
                overlap = torch.maximum(overlap, view @ block.T)
            squares = views[0].square().sum(1, keepdim=True) + block.square().sum(1) - 2 * overlap
            if query_groups is not None and training_groups is not None:
                same = query_groups[rows, None] == training_groups[columns]
                squares[torch.from_numpy(same)] = torch.inf
            least, where = squares.min(1)
            position[rows] = torch.where(least < distance[rows], where + start, position[rows])
            distance[rows] = torch.minimum(least, distance[rows])
    overlaps = [(oriented(queries, view) * training[position]).sum((1, 2, 3)) for view in range(8)]
    orientation = torch.stack(overlaps).argmax(0)
    return position.numpy(), (distance.clamp(min=0).sqrt() / _SIDE).numpy(), orientation.numpy()
