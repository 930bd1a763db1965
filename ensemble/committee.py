"""Stored members of every kind, looking at images together."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import OnDone, ignore_done
from lesionforge.ensemble.classifier import Classifier, Predictor, load_classifier
from lesionforge.ensemble.feature_member import FeatureMember
from lesionforge.ensemble.gradcam import heat_maps
from lesionforge.ensemble.metrics import Floats, Labels
from lesionforge.ensemble.stored import StoredMember
from lesionforge.nets.device import Compute
from lesionforge.nets.fast_linear import speed_up_linear_layers
from lesionforge.nets.features import FeatureExtractor, Features
from lesionforge.nets.speedups import speed_up_cpu_backward

_CHUNK = 256


class Committee:
    def __init__(
        self, members: Sequence[StoredMember], compute: Compute, views: int | None = None
    ) -> None:
        self.members, self._compute, self._views = members, compute, views
        self._extractor = cache(lambda body, size: FeatureExtractor.load(body, size, compute))

    def outputs(self, images: Selection, on_done: OnDone = ignore_done) -> list[Floats]:
        """Each member's probabilities. Shared preprocessing and features are computed once."""
        results = []
        for chunk in images.chunks(_CHUNK):
            results.append(self._outputs(chunk))
            on_done(len(chunk))
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def networks(self) -> Iterator[tuple[StoredMember, Classifier]]:
        """The members that are one network each."""
        return ((member, self._network(member)) for member in self.members if not member.bodies)

    def last_inputs(
        self, images: Selection, on_done: OnDone = ignore_done
    ) -> Iterator[tuple[Classifier, Tensor]]:
        """Each network, and what its last layer gets for these images."""
        for member, network in self.networks():
            speed_up_linear_layers(network.body)
            inputs = Predictor(network, self._compute).last_inputs(
                _prepared(images, member.preprocess), on_done
            )
            yield network.cpu(), inputs

    def heat_maps(self, images: Selection, classes: Labels) -> Tensor | None:
        """`None` if no member is a network: only those have gradients."""
        if all(member.bodies for member in self.members):
            return None
        views = ((net, _prepared(images, member.preprocess)) for member, net in self.networks())
        return heat_maps(views, classes)

    def _outputs(self, images: Selection) -> list[Floats]:
        prepared = cache(lambda steps: _prepared(images, steps))

        @cache
        def features(body: Path, size: int, steps: tuple[str, ...]) -> Features:
            return self._extractor(body, size)(prepared(steps))

        def seen_by(member: StoredMember) -> Selection | Features:
            parts = [features(b, member.recipe["size"], member.preprocess) for b in member.bodies]
            return np.hstack(parts) if parts else prepared(member.preprocess)

        return [f(seen_by(m)) for m, f in zip(self.members, self._predictors, strict=True)]

    @cached_property
    def _predictors(self) -> list[Callable[[Any], Floats]]:
        return list(map(self._predictor, self.members))

    def _predictor(self, member: StoredMember) -> Callable[[Any], Floats]:
        if not member.bodies:
            network = self._network(member)
            speed_up_linear_layers(network.body)
            return Predictor(network, self._compute, self._views)
        return FeatureMember.load(member.weights)

    def _network(self, member: StoredMember) -> Classifier:
        network = load_classifier(member.weights).to(self._compute.device)
        if self._compute.device.type == "cpu":
            speed_up_cpu_backward(network)  # the arithmetic that validation saw
        return network


def _prepared(images: Selection, steps: tuple[str, ...]) -> Selection:
    if not steps:
        return images
    from lesionforge.data.pixels.preprocessing import (
        preprocess_all,  # as do OpenCV and scikit-image
    )

    return Selection.of(preprocess_all(images, steps))
