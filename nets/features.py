"""Pooled features of a frozen backbone."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from data.selection import Selection
from nets.backbones import load_body
from nets.batches import in_batches
from nets.checkpoints import State, load_state, read_description, save_state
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
        self.model = backbone.timm_name
        self.weights: State = body.state_dict()
        self._body = folded(body, size).to(compute.device)
        self._size, self._compute = size, compute

    @classmethod
    def load(cls, path: Path, size: int, compute: Compute) -> "FeatureExtractor":
        backbone = Backbone(model=read_description(path), weights="random")
        return cls(backbone, size, compute, load_state(path))

    def save(self, path: Path) -> None:
        save_state(self.weights, path, self.model)

    @torch.no_grad()
    def __call__(self, images: Selection) -> Features:
        with self._compute.autocast():
            batches = in_batches(images, self._size, self._compute.device)
            return torch.cat([self._body(batch).float().cpu() for batch in batches]).numpy()
