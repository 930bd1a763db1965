"""A member that is a classical classifier on the features of frozen backbones."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import skops.io
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from lesionforge.ensemble.heads import STORED_TYPES, new_head
from lesionforge.ensemble.metrics import Floats, Labels, log_loss
from lesionforge.nets.checkpoints import load_state, save_state
from lesionforge.nets.features import Features

MAX_TRAINING_IMAGES = 20_000
_COMPONENTS = 256
_LEAST_PROBABILITY = 0.01  # a leaf or a vote of neighbours can say 0


@dataclass(frozen=True)
class FeatureMember:
    pipeline: Any
    offsets: NDArray[np.float64]
    """For a head that takes no weights: the class mix that they would have given it."""
    temperature: float = 1.0

    @classmethod
    def fit(
        cls, head: str, features: Features, labels: Labels, weights: Floats, seed: int
    ) -> "FeatureMember":
        axes = PCA(min(_COMPONENTS, *features.shape), svd_solver="randomized", random_state=seed)
        pipeline = make_pipeline(StandardScaler(), axes, new_head(head, seed, len(labels)))
        name, last = pipeline.steps[-1]
        weights = weights / weights.mean()
        if has_fit_parameter(last, "sample_weight"):
            pipeline.fit(features, labels, **{f"{name}__sample_weight": weights})
            return cls(pipeline, np.zeros(labels.max() + 1))
        offsets = np.log(np.bincount(labels, weights) / np.bincount(labels))
        return cls(pipeline.fit(features, labels), offsets)

    def tempered(self, features: Features, labels: Labels) -> "FeatureMember":
        """Margins and votes are not probabilities until they are scaled on validation."""
        scores = self._scores(features)
        best = minimize_scalar(
            lambda power: log_loss(labels, softmax(scores / np.exp(power), axis=1)),
            bounds=(-1.5, 5),
        )
        return replace(self, temperature=float(np.exp(best.x)))

    def __call__(self, features: Features) -> Floats:
        return softmax(self._scores(features) / self.temperature + self.offsets, axis=1)

    def save(self, path: Path, description: dict[str, Any]) -> None:
        stored = np.frombuffer(skops.io.dumps(self.pipeline), np.uint8)
        arrays = {"skops": stored, "offsets": self.offsets, "temperature": self.temperature}
        save_state(
            {k: torch.tensor(np.array(v)) for k, v in arrays.items()}, path, json.dumps(description)
        )

    @classmethod
    def load(cls, path: Path) -> "FeatureMember":
        state = load_state(path)
        pipeline = skops.io.loads(state["skops"].numpy().tobytes(), trusted=STORED_TYPES)
        return cls(pipeline, state["offsets"].numpy(), float(state["temperature"]))

    def _scores(self, features: Features) -> Floats:
        if hasattr(self.pipeline, "decision_function"):
            margins = self.pipeline.decision_function(features).astype(float)
            return margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1) / 2
        return np.log(self.pipeline.predict_proba(features).astype(float) + _LEAST_PROBABILITY)
