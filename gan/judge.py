"""What real training images look like to a frozen network, to hold samples against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.sampling import cap_per_class
from lesionforge.data.seeds import derive_rng
from lesionforge.gan.quality import kid, neighbour_distance
from lesionforge.nets.device import Compute
from lesionforge.nets.features import FeatureExtractor, Features
from lesionforge.nets.settings import Backbone
from lesionforge.nets.texture import TextureExtractor

_FOLDS = 5
_PENALTY = 100
_MAX_REFERENCE = 10_000


@dataclass(frozen=True)
class RealImages:
    images: Selection
    labels: NDArray[np.intp]
    groups: NDArray[np.intp]

    def take(self, rows: NDArray[np.intp]) -> RealImages:
        return RealImages(self.images.take(rows), self.labels[rows], self.groups[rows])


@dataclass(frozen=True)
class Opinion:
    class_probability: NDArray[np.float64]
    named: NDArray[np.intp]
    """The class that the judge finds most probable."""
    strangeness: NDArray[np.float64]
    """Distance from the nearest real images."""


class Judge:
    """Cross-fitted: each of five judges never saw one fifth of the groups.

    Its opinion of those held-out real images is the yardstick for its opinion of samples.
    """

    def __init__(
        self,
        real: RealImages,
        backbone: Backbone,
        per_class: int,
        size: int,
        compute: Compute,
        by_texture: bool = False,
    ) -> None:
        self.classes = int(real.labels.max()) + 1
        limit = min(per_class, _MAX_REFERENCE // self.classes)
        self.reference = real.take(cap_per_class(real.labels, limit, derive_rng("judge")))
        self._extract = (TextureExtractor if by_texture else FeatureExtractor)(
            backbone, size, compute
        )
        features = self._extract(self.reference.images)
        self._scaler = StandardScaler().fit(features)
        self.real_features: Features = self._scaler.transform(features)
        self._folds = _deal_groups(self.reference)

    def features(self, images: Selection) -> Features:
        return self._scaler.transform(self._extract(images))

    def snapshot_score(self, samples: Pixels) -> float:
        """Mean KID over the classes, for samples laid out by class. Lower is better."""
        scores = [
            kid(self.features(Selection.of(images)), real)
            for label, images in enumerate(samples)
            if len(real := self.real_features[self.reference.labels == label]) > 1
        ]
        return float(np.mean(scores or [0.0]))

    def of_real(self) -> Opinion:
        return self._opinion(self.real_features, self.reference.labels, self._folds)

    def of_samples(self, features: Features, labels: NDArray[np.intp]) -> Opinion:
        return self._opinion(features, labels, np.arange(len(labels)) % _FOLDS)

    @cached_property
    def _classifiers(self) -> list[LogisticRegression | None]:
        labels = self.reference.labels
        return [
            LogisticRegression(alpha=_PENALTY, class_weight="balanced", max_iter=500, tol=1e-3).fit(
                self.real_features[seen], labels[seen]
            )
            if len(set(labels[seen])) > 1
            else None
            for seen in (self._folds != fold for fold in range(_FOLDS))
        ]

    def _opinion(
        self, features: Features, labels: NDArray[np.intp], folds: NDArray[np.intp]
    ) -> Opinion:
        probabilities = np.zeros((len(labels), self.classes))
        strangeness = np.zeros(len(labels))
        for fold, classifier in enumerate(self._classifiers):
            rows = np.flatnonzero(folds == fold)
            if classifier and len(rows):
                seen = self.real_features[self._folds != fold]
                cells = np.ix_(rows, classifier.classes_)
                probabilities[cells] = classifier.predict_proba(features[rows])
                strangeness[rows] = neighbour_distance(features[rows], seen)
        asked = probabilities[np.arange(len(labels)), labels]
        return Opinion(asked, probabilities.argmax(1), strangeness)


def _deal_groups(real: RealImages) -> NDArray[np.intp]:
    """A fold for each image: groups are dealt out in turn, class by class."""
    _, first, group = np.unique(real.groups, return_index=True, return_inverse=True)
    order = np.lexsort((derive_rng("folds").random(len(first)), real.labels[first]))
    return (np.argsort(order) % _FOLDS)[group]
