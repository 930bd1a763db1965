"""Pooled features of a frozen backbone."""

import numpy as np
import torch
from numpy.typing import NDArray

from data.selection import Selection
from nets.backbones import load_body
from nets.batches import in_batches
from nets.checkpoints import State
from nets.device import Compute
from nets.settings import Backbone
from nets.shortcuts import folded

Features = NDArray[np.float32]


class FeatureExtractor:
    def __init__(
        self, backbone: Backbone, size: int, compute: Compute, weights: State | None = None
    ) -> None:
        torch.manual_seed(0)  # for a backbone with random weights
        body = load_body(backbone, size)
        if weights:
            body.load_state_dict(weights)
        self.weights: State = body.state_dict()
        self._body = folded(body, size).to(compute.device)
        self._size, self._compute = size, compute

    @torch.no_grad()
    def __call__(self, images: Selection) -> Features:
        with self._compute.autocast():
            batches = in_batches(images, self._size, self._compute.device)
            return torch.cat([self._body(batch).float().cpu() for batch in batches]).numpy()
