"""Fitted classifiers as plain arrays, which predict without scikit-learn.

Its own objects load only under the version that made them. Each form takes its arrays from a fitted
head's public attributes, and gives scores of shape (images, classes) for a softmax.
"""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from lesionforge.ensemble.metrics import Floats, Labels

Points = NDArray[np.floating]
_LEAST_PROBABILITY = 0.01  # a leaf or a vote of neighbours can say 0


class Form(Protocol):
    """A dataclass of arrays."""

    @classmethod
    def of(cls, head: Any, points: Points, labels: Labels) -> Self:
        """`head` was fitted to these points and labels."""

    def scores(self, points: Points) -> Floats: ...


@dataclass(frozen=True)
class Linear:
    coefficients: Floats
    intercepts: Floats

    @classmethod
    def of(cls, head: Any, points: Points, labels: Labels) -> Self:
        return cls(head.coef_, head.intercept_)

    def scores(self, points: Points) -> Floats:
        margins = points.astype(float) @ self.coefficients.T + self.intercepts
        return margins if len(self.intercepts) > 1 else _two_sided(margins[:, 0])


@dataclass(frozen=True)
class Kernel:
    """Support vector machines with a Gaussian kernel, one for each pair of classes."""

    vectors: Floats
    counts: Labels
    """How many of the vectors, which lie class by class, each class has."""
    coefficients: Floats
    """(classes - 1, vectors): a vector's weight against each other class."""
    intercepts: Floats
    gamma: Floats

    @classmethod
    def of(cls, head: Any, points: Points, labels: Labels) -> Self:
        spread = points.shape[1] * points.var(dtype=float)
        gamma = (1 / spread if spread else 1.0) if head.gamma == "scale" else float(head.gamma)
        arrays = head.support_vectors_, head.n_support_, head.dual_coef_, head.intercept_
        return cls(*arrays, np.array(gamma))

    def scores(self, points: Points) -> Floats:
        likeness = np.exp(-self.gamma * _squared_distances(points, self.vectors))
        if len(self.counts) == 2:
            return _two_sided(likeness @ self.coefficients[0] + self.intercepts[0])
        ends = pairwise([0, *np.cumsum(self.counts)])
        pulls = [likeness[:, start:end] @ self.coefficients[:, start:end].T for start, end in ends]
        votes, margins = np.zeros((2, len(points), len(self.counts)))
        pairs = combinations(range(len(self.counts)), 2)
        for (first, second), intercept in zip(pairs, self.intercepts, strict=True):
            margin = pulls[first][:, second - 1] + pulls[second][:, first] + intercept
            votes[:, first] += margin >= 0
            votes[:, second] += margin < 0
            margins[:, first] += margin
            margins[:, second] -= margin
        # The margins break ties, and stay too small to outweigh a vote.
        return votes + margins / (3 * (np.abs(margins) + 1))


@dataclass(frozen=True)
class Tree:
    """One entry a node. The first is the root, and a leaf's children are -1."""

    left: Labels
    right: Labels
    features: Labels
    thresholds: Floats
    shares: Floats

    @classmethod
    def of(cls, head: Any, points: Points, labels: Labels) -> Self:
        tree = head.tree_
        children = tree.children_left, tree.children_right
        return cls(*children, tree.feature, tree.threshold, tree.value[:, 0])

    def scores(self, points: Points) -> Floats:
        nodes = np.zeros(len(points), np.intp)
        while len(rows := np.flatnonzero(self.left[nodes] >= 0)):
            at = nodes[rows]
            goes_left = points[rows, self.features[at]] <= self.thresholds[at]
            nodes[rows] = np.where(goes_left, self.left[at], self.right[at])
        return _as_scores(self.shares[nodes])


@dataclass(frozen=True)
class Normal:
    """A normal distribution for each class, with independent axes."""

    means: Floats
    variances: Floats
    priors: Floats

    @classmethod
    def of(cls, head: Any, points: Points, labels: Labels) -> Self:
        return cls(head.theta_, head.var_, head.class_prior_)

    def scores(self, points: Points) -> Floats:
        offsets = points.astype(float)[:, None] - self.means
        surprise = (offsets**2 / self.variances + np.log(self.variances.astype(float))).sum(2) / 2
        return _as_scores(softmax(np.log(self.priors) - surprise, axis=1))


@dataclass(frozen=True)
class Neighbours:
    known: Points
    labels: Labels
    count: Labels

    @classmethod
    def of(cls, head: Any, points: Points, labels: Labels) -> Self:
        return cls(points, labels, np.array(head.n_neighbors))

    def scores(self, points: Points) -> Floats:
        # Stable, so that equally near points are taken in the same order on every processor.
        order = _squared_distances(points, self.known).argsort(axis=1, kind="stable")
        votes = np.eye(self.labels.max() + 1)[self.labels[order[:, : int(self.count)]]]
        return _as_scores(votes.mean(1))


FORMS: dict[str, type[Form]] = {
    "linear": Linear,
    "kernel": Kernel,
    "tree": Tree,
    "normal": Normal,
    "neighbours": Neighbours,
}
"""The names, and those of the forms' fields, are in stored members."""


def _two_sided(margins: Floats) -> Floats:
    return np.stack([-margins, margins], axis=1) / 2


def _as_scores(probabilities: Floats) -> Floats:
    return np.log(probabilities + _LEAST_PROBABILITY)


def _squared_distances(points: Points, others: Points) -> Floats:
    ours, theirs = points.astype(float), others.astype(float, copy=False)
    return np.square(ours).sum(1)[:, None] - 2 * ours @ theirs.T + np.square(theirs).sum(1)
