"""Classification measures under case weights, so that one pass serves a whole bootstrap.

`weights` is (draws, cases). A measure with no cases is NaN, never 0.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Labels = NDArray[np.intp]

OVERALL_MEASURES = ("accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "macro_auc")


def measure(
    labels: Labels, predicted: Labels, probabilities: Floats, weights: Floats | None = None
) -> dict[str, Floats]:
    """Class measures as (draws, classes), and overall measures as (draws,)."""
    weights = np.ones((1, len(labels))) if weights is None else weights
    classes, right = probabilities.shape[1], labels == predicted
    cases, calls = _sum_by(labels, classes, weights), _sum_by(predicted, classes, weights)
    hits = _sum_by(np.where(right, labels, classes), classes + 1, weights)[:, :-1]
    total = cases.sum(1, keepdims=True)
    recall = _ratio(hits, cases)
    f1 = np.where(cases > 0, _ratio(2 * hits, cases + calls), np.nan)
    auc = class_auc(labels, probabilities, weights)
    return {
        "recall": recall,
        "precision": np.where(cases > 0, _ratio(hits, calls), np.nan),
        "f1": f1,
        "specificity": _ratio(total - cases - calls + hits, total - cases),
        "auc": auc,
        "accuracy": _ratio(hits.sum(1), total[:, 0]),
        "balanced_accuracy": mean_of_defined(recall),
        "macro_f1": mean_of_defined(f1),
        "weighted_f1": _ratio(np.nansum(f1 * cases, axis=1), total[:, 0]),
        "macro_auc": mean_of_defined(auc),
    }


def confusion(labels: Labels, predicted: Labels, classes: int) -> Labels:
    """Counts, as (true class, predicted class)."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def class_auc(labels: Labels, probabilities: Floats, weights: Floats) -> Floats:
    """Each class against the rest; a tie counts half."""
    columns = []
    for index, scores in enumerate(probabilities.T):
        inside = labels == index
        # Only the order against the smaller side matters, so most cases share a slot.
        marks = np.unique(scores[inside if inside.mean() < 0.5 else ~inside])
        order = np.searchsorted(marks, scores, "left") + np.searchsorted(marks, scores, "right")
        used, slots = np.unique(order, return_inverse=True)
        sums = _sum_by(slots + len(used) * inside, 2 * len(used), weights)
        others, own = np.split(sums, 2, axis=1)
        wins = (own * (others.cumsum(1) - others / 2)).sum(1)
        columns.append(_ratio(wins, own.sum(1) * others.sum(1)))
    return np.stack(columns, axis=1)


def macro_auc(labels: Labels, probabilities: Floats) -> float:
    return float(mean_of_defined(class_auc(labels, probabilities, np.ones((1, len(labels)))))[0])


def log_loss(labels: Labels, probabilities: Floats) -> float:
    return float(-np.log(probabilities[np.arange(len(labels)), labels].clip(1e-12)).mean())


def brier_score(labels: Labels, probabilities: Floats) -> float:
    return float(np.square(probabilities - np.eye(probabilities.shape[1])[labels]).sum(1).mean())


def mean_of_defined(values: Floats, axis: int = -1) -> Floats:
    return _ratio(np.nansum(values, axis), np.isfinite(values).sum(axis))


def _sum_by(bins: Labels, count: int, weights: Floats) -> Floats:
    cases = np.arange(len(bins))
    return weights @ sparse.csr_array((np.ones(len(bins)), (cases, bins)), (len(bins), count))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 1e-9)
