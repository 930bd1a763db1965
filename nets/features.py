"""Pooled features of a frozen backbone."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from lesionforge.data.pixels.selection import Selection
from lesionforge.nets.backbones import load_body
from lesionforge.nets.batches import in_batches
from lesionforge.nets.checkpoints import State, load_state, pack, restore, save_state
from lesionforge.nets.descriptions import read_description
from lesionforge.nets.device import Compute
from lesionforge.nets.settings import Backbone
from lesionforge.nets.speedups import folded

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
        self.usual: State = {}
        """What is known of the features of usual images. It is stored with the weights."""
        self.body = folded(body, size).to(compute.device)
        self._size, self._compute = size, compute

    @classmethod
    def load(cls, path: Path, size: int, compute: Compute) -> FeatureExtractor:
        backbone, state = Backbone(model=read_description(path), weights="random"), load_state(path)
        parts: dict[str, State] = {"weights": {}, "usual": {}}
        restore(parts, state)
        extractor = cls(backbone, size, compute, parts["weights"] or state)
        extractor.usual = parts["usual"]
        return extractor

    def save(self, path: Path) -> None:
        with_usual = pack({"weights": self.weights, "usual": self.usual})
        save_state(with_usual if self.usual else self.weights, path, self.model)

    @torch.no_grad()
    def __call__(self, images: Selection) -> Features:
        with self._compute.autocast():
            batches = in_batches(images, self._size, self._compute.device)
            return torch.cat([self.body(batch).float().cpu() for batch in batches]).numpy()
