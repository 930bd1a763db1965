"""How unlike the training images a picture is.

A frozen, general network describes it: fine-tuning teaches a member to see lesions everywhere.
"""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.metrics import Floats
from lesionforge.nets.checkpoints import State
from lesionforge.nets.device import Compute
from lesionforge.nets.features import FeatureExtractor
from lesionforge.nets.settings import Backbone

SIZE = 128
_COMPONENTS = 128
_USUAL_SHARE = 0.99


@dataclass(frozen=True)
class Novelty:
    extract: FeatureExtractor

    @property
    def usual(self) -> State:
        """A normal distribution: mean, main axes, their variances, the rest's, and a limit."""
        return self.extract.usual

    @classmethod
    def fit(
        cls, backbone: Backbone, training: Selection, validation: Selection, compute: Compute
    ) -> Novelty:
        novelty = cls(FeatureExtractor(backbone, SIZE, compute))
        features = novelty.features(training)
        variances, axes = torch.linalg.eigh(features.T.cov(correction=0))
        count = max(1, min(_COMPONENTS, len(features) // 4, len(variances) // 2))
        novelty.usual.update(
            mean=features.mean(0),
            axes=axes[:, -count:],
            variances=variances[-count:].clamp(min=1e-12),
            rest=variances[:-count].mean().clamp(min=1e-12),
            limit=torch.tensor(1.0),
        )
        novelty.usual["limit"] = torch.tensor(np.quantile(novelty(validation), _USUAL_SHARE))
        return novelty

    @classmethod
    def load(cls, path: Path, compute: Compute) -> Novelty:
        return cls(FeatureExtractor.load(path, SIZE, compute))

    def in_float32(self) -> Novelty:
        """For runtimes that have no doubles."""
        extract = copy.copy(self.extract)
        extract.usual = {name: value.float() for name, value in self.usual.items()}
        return Novelty(extract)

    def __call__(self, images: Selection) -> Floats:
        distances = [self.strangeness(self.features(chunk)) for chunk in images.chunks(4096)]
        return torch.cat(distances).numpy()

    def features(self, images: Selection) -> Tensor:
        return F.normalize(torch.from_numpy(self.extract(images)).double())

    def strangeness(self, features: Tensor) -> Tensor:
        """Mahalanobis distances, scaled so that 99% of the validation images are within 1."""
        offsets = features - self.usual["mean"]
        along = (offsets @ self.usual["axes"]).square()
        beside = (offsets.square().sum(1) - along.sum(1)).clamp(min=0)
        squared = (along / self.usual["variances"]).sum(1) + beside / self.usual["rest"]
        return squared.sqrt() / self.usual["limit"].clamp(min=1e-12)

    def likeness(self, features: Tensor) -> Tensor:
        """The cosine to the mean image. Unlike the distance, a few images are enough for it."""
        return (features * F.normalize(self.usual["mean"], dim=0)).sum(1)
