"""A member that is a classical classifier on the features of frozen backbones."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from scipy.special import softmax

from lesionforge.data.writing import write_atomically
from lesionforge.ensemble.head_forms import FORMS, Form, Points
from lesionforge.ensemble.heads import HEADS, new_head
from lesionforge.ensemble.metrics import Floats, Labels, log_loss
from lesionforge.ensemble.skops_members import read_pipeline
from lesionforge.nets.descriptions import DESCRIPTION

MAX_TRAINING_IMAGES = 20_000
_COMPONENTS = 256
_SCORED_AT_ONCE = 256  # each is held against every training image


@dataclass(frozen=True)
class Projection:
    """Standardises features, and takes their principal components."""

    mean: Points
    scale: Points
    centre: Points
    axes: Points

    @classmethod
    def of(cls, scaler: Any, axes: Any) -> Projection:
        return cls(scaler.mean_, scaler.scale_, axes.mean_, axes.components_)

    def __call__(self, features: Points) -> Points:
        # In the features' own precision, as in fitting: a tree's thresholds lie close to them.
        standard = (features - self.mean.astype(features.dtype)) / self.scale.astype(features.dtype)
        return standard @ self.axes.T - self.centre[None] @ self.axes.T


@dataclass(frozen=True)
class FeatureMember:
    projection: Projection
    head: Form
    offsets: Floats
    """For a head that takes no weights: the class mix that they would have given it."""
    temperature: float = 1.0

    @classmethod
    def fit(
        cls, head: str, features: Points, labels: Labels, weights: Floats, seed: int
    ) -> FeatureMember:
        # Predicting need not wait for these imports.
        from sklearn.decomposition import PCA
        from sklearn.preprocessing import StandardScaler
        from sklearn.utils.validation import has_fit_parameter

        scaler = StandardScaler()
        axes = PCA(min(_COMPONENTS, *features.shape), svd_solver="randomized", random_state=seed)
        points = axes.fit_transform(scaler.fit_transform(features))
        classifier, weights = new_head(head, seed, len(labels)), weights / weights.mean()
        if has_fit_parameter(classifier, "sample_weight"):
            classifier.fit(points, labels, sample_weight=weights)
            offsets = np.zeros(labels.max() + 1)
        else:
            classifier.fit(points, labels)
            offsets = np.log(np.bincount(labels, weights) / np.bincount(labels))
        form = FORMS[HEADS[head].form].of(classifier, points, labels)
        return cls(Projection.of(scaler, axes), form, offsets)

    def tempered(self, features: Points, labels: Labels) -> FeatureMember:
        """Margins and votes are not probabilities until they are scaled on validation."""
        from scipy.optimize import minimize_scalar

        scores = self._scores(features)
        best = minimize_scalar(
            lambda power: log_loss(labels, softmax(scores / np.exp(power), axis=1)),
            bounds=(-1.5, 5),
        )
        return replace(self, temperature=float(np.exp(best.x)))

    def __call__(self, features: Points) -> Floats:
        return softmax(self._scores(features) / self.temperature + self.offsets, axis=1)

    def save(self, path: Path, description: dict[str, Any]) -> None:
        form = next(name for name, kind in FORMS.items() if isinstance(self.head, kind))
        arrays = {"offsets": self.offsets, "temperature": self.temperature}
        for prefix, part in {"projection": self.projection, form: self.head}.items():
            arrays |= {f"{prefix}/{name}": array for name, array in vars(part).items()}
        # safetensors writes an array's memory as it lies, whatever its strides.
        packed = {name: np.array(array, order="C") for name, array in arrays.items()}
        notes = {DESCRIPTION: json.dumps(description)}
        write_atomically(path, safetensors.numpy.save(packed, notes))

    @classmethod
    def load(cls, path: Path) -> FeatureMember:
        arrays = safetensors.numpy.load(path.read_bytes())

        def under(prefix: str) -> dict[str, Any]:
            start = f"{prefix}/"
            return {k.removeprefix(start): v for k, v in arrays.items() if k.startswith(start)}

        if "skops" in arrays:
            scaler, axes, head = read_pipeline(arrays["skops"].tobytes())
            projection = Projection.of(scaler, axes)
        else:
            (head,) = (kind(**own) for name, kind in FORMS.items() if (own := under(name)))
            projection = Projection(**under("projection"))
        return cls(projection, head, arrays["offsets"], float(arrays["temperature"]))

    def _scores(self, features: Points) -> Floats:
        starts = range(_SCORED_AT_ONCE, len(features), _SCORED_AT_ONCE)
        chunks = np.split(self.projection(features), starts)
        return np.concatenate([self.head.scores(chunk) for chunk in chunks])
