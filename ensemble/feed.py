"""The batches of a training set, in an order that depends on the seed alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.sampling import draw_evenly
from lesionforge.data.seeds import derive_rng
from lesionforge.nets.batches import as_float, in_batches, load_resized
from lesionforge.nets.device import Compute

_MOST_RESIDENT_BYTES = 6 * 10**9  # models that share a card each keep their own
_MOST_MAP_BYTES = 15 * 10**8  # whatever is free, so that the same settings give the same bits


@dataclass(frozen=True)
class TrainingSet:
    images: Selection
    labels: NDArray[np.intp]
    weights: NDArray[np.float64]
    late_weights: NDArray[np.float64]
    """Sampling weights for the second half of training."""
    targets: NDArray[np.float32] | None = None
    """A teacher's probabilities, which fine-tuning takes in place of the labels."""

    def schedule(self, steps: int, batch: int, seed: int) -> Tensor:
        """(steps, batch) rows. Batches are always full, however small the set."""
        rng, rows = derive_rng("schedule", seed), len(self.labels)
        early, late = steps // 2, steps - steps // 2
        halves = (self.weights, early * batch), (self.late_weights, late * batch)
        draws = [
            draw_evenly(weights, min(rows, count - start), rng)
            for weights, count in halves
            for start in range(0, count, rows)
        ]
        return torch.from_numpy(np.concatenate([np.empty(0, np.intp), *draws])).view(steps, batch)

    def wanted(self, rows: Tensor) -> Tensor:
        return torch.tensor(self.labels if self.targets is None else self.targets)[rows]


class Feed:
    """Keeps the images on a GPU that has room for them, and else reads each batch from disk."""

    def __init__(self, training: TrainingSet, rows: Tensor, size: int, device: torch.device):
        self._images, self._rows, self._device = training.images, rows, device
        self._labels = training.wanted(rows).to(device)
        self._resident = None
        if _has_room(device, len(training.images) * 3 * size**2):
            self._resident = load_resized(training.images, size).to(device)
            self._rows = rows.to(device)

    def batch(self, step: int, size: int) -> tuple[Tensor, Tensor]:
        rows = self._rows[step]
        if self._resident is None:
            images = as_float(load_resized(self._images.take(rows.numpy()), size), self._device)
        else:
            images = as_float(self._resident[rows], self._device)
            if images.shape[-1] != size:
                images = F.interpolate(images, size, mode="bilinear", antialias=True)
        return images, self._labels[step]


@dataclass(frozen=True)
class MapFeed:
    """What a network's frozen front makes of each image, in place of the image."""

    maps: Tensor
    positions: Tensor
    labels: Tensor

    def batch(self, step: int, size: int) -> tuple[Tensor, Tensor]:
        maps = self.maps[self.positions[step]]
        return maps.contiguous(memory_format=torch.channels_last), self.labels[step]


@torch.no_grad()
def map_feed(
    front: nn.Module,
    training: TrainingSet,
    rows: Tensor,
    size: int,
    compute: Compute,
    show_progress: Callable[[int, int], None],
) -> MapFeed | None:
    """For a CPU. `None` where the maps would take too much memory."""
    used, positions = rows.unique(return_inverse=True)
    with compute.autocast():
        one = front(torch.zeros(1, 3, size, size))
        if len(used) * one.nbytes > _MOST_MAP_BYTES:
            return None
        maps, done = one.new_empty(len(used), *one.shape[1:]), 0
        for batch in in_batches(training.images.take(used.numpy()), size, compute.device):
            maps[done : done + len(batch)] = front(batch)
            done += len(batch)
            show_progress(done, len(used))
    return MapFeed(maps, positions, training.wanted(rows))


def _has_room(device: torch.device, needed_bytes: int) -> bool:
    free_bytes = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
    return needed_bytes < min(free_bytes / 4, _MOST_RESIDENT_BYTES)
