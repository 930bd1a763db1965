"""How close an image comes to a training image, in any of its eight orientations."""

from functools import reduce

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lesionforge.data.pixels.selection import Selection
from lesionforge.nets.batches import load_resized, oriented

_SIDE = 32
_BLOCK = 2048
_RUNNERS_UP = 9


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
    """Each query's nearest training image, its gap, and the orientation at which the two meet.

    The gap is the distance to that image over the mean distance to the runners-up. A copy is
    near one image only; a smooth picture is near many. Images of a query's own group do not count.
    """
    positions, gaps = [], []
    for first in range(0, len(queries), _BLOCK):
        rows = slice(first, first + _BLOCK)
        views = [oriented(queries[rows], view).flatten(1) for view in range(8)]
        least, where = (
            torch.empty(len(views[0]), 0),
            torch.empty(len(views[0]), 0, dtype=torch.long),
        )
        for start in range(0, len(training), _BLOCK):
            block = training[start : start + _BLOCK].flatten(1)
            overlap = reduce(torch.maximum, (view @ block.T for view in views))
            squares = views[0].square().sum(1, keepdim=True) + block.square().sum(1) - 2 * overlap
            if query_groups is not None and training_groups is not None:
                same = query_groups[rows, None] == training_groups[start : start + _BLOCK]
                squares[torch.from_numpy(same)] = torch.inf
            squares = torch.cat([least, squares], dim=1)
            columns = torch.arange(start, start + len(block)).expand(len(where), -1)
            least, order = squares.topk(min(1 + _RUNNERS_UP, squares.shape[1]), largest=False)
            where = torch.cat([where, columns], dim=1).gather(1, order)
        distances = least.clamp(min=0).sqrt()
        positions.append(where[:, 0])
        gaps.append(distances[:, 0] / distances[:, 1:].mean(1).clamp(min=1e-3))
    position = torch.cat(positions)
    overlaps = [(oriented(queries, view) * training[position]).sum((1, 2, 3)) for view in range(8)]
    return position.numpy(), torch.cat(gaps).numpy(), torch.stack(overlaps).argmax(0).numpy()
