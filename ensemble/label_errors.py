"""Labels that the other images speak against."""

from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from lesionforge.data.sampling import cap_per_class
from lesionforge.data.seeds import derive_rng
from lesionforge.data.splitting.split import deal_into_folds
from lesionforge.ensemble.metrics import Floats, Labels

_FOLDS, _PENALTY = 5, 500
_MOST_LEARNT, _AT_ONCE = 30_000, 5000
_FOLDS_AT_ONCE = 2  # each holds a copy of the features
_STRONG_DIRECTIONS = 64
_STRONG_ENOUGH = (100 * _PENALTY) ** 0.5  # a singular value that the penalty hardly holds back


def suspects(features: NDArray[np.floating], table: pd.DataFrame) -> pd.DataFrame:
    """`suggested` and `score` for each row. `table` has `label`, `group`, and the features' `row`.

    The score is the probability against the label, from a classifier that never saw the group.
    """
    labels, classes = pd.factorize(table["label"], sort=True)
    folds = deal_into_folds(table, _FOLDS)
    probabilities = _out_of_fold(features, table["row"].to_numpy(), labels, folds, len(classes))
    # The photos of one lesion share their label, and so any mistake in it.
    lesions = pd.DataFrame(probabilities).groupby([table["group"].to_numpy(), labels])
    probabilities = lesions.transform("mean").to_numpy(copy=True)
    own = probabilities[np.arange(len(labels)), labels]
    probabilities[np.arange(len(labels)), labels] = -1
    result = pd.DataFrame(
        {"suggested": classes[probabilities.argmax(1)], "score": 1 - own}, table.index
    )
    # Nothing else shows what a class of one fold looks like, so nothing speaks against it.
    is_alone = pd.Series(folds).groupby(labels).transform("nunique").to_numpy() == 1
    return result.assign(score=result["score"].mask(is_alone, 0.0))


def _out_of_fold(
    features: NDArray[np.floating], rows: Labels, labels: Labels, folds: Labels, classes: int
) -> Floats:
    probabilities = np.zeros((len(labels), classes))

    def score_fold(fold: int) -> None:
        others, own = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if len(others) > _MOST_LEARNT:
            kept = cap_per_class(labels[others], _MOST_LEARNT // classes, derive_rng("audit"))
            others = others[kept]
        if len(set(labels[others])) < 2:
            return
        judge = make_pipeline(
            StandardScaler(copy=False),
            _Evened(),
            LogisticRegression(alpha=_PENALTY, max_iter=300, tol=1e-3),
        )
        judge.fit(features[rows[others]].astype(np.float32), labels[others])
        for part in np.array_split(own, 1 + len(own) // _AT_ONCE):
            probabilities[np.ix_(part, judge.classes_)] = judge.predict_proba(
                features[rows[part]].astype(np.float32)
            )

    # Within one fit, NumPy's threads and SciPy's only get in each other's way.
    with threadpool_limits(1), ThreadPoolExecutor(_FOLDS_AT_ONCE) as pool:
        list(pool.map(score_fold, np.unique(folds)))
    return probabilities


class _Evened(TransformerMixin, BaseEstimator):
    """Shrinks the few directions that dwarf the rest. With them, a fit takes far more steps."""

    def fit(self, features: NDArray[np.floating], _labels: Labels) -> Self:
        _, strengths, self.directions_ = randomized_svd(
            features, _STRONG_DIRECTIONS, n_iter=1, random_state=0
        )
        limit = max(strengths[-1], _STRONG_ENOUGH)
        self.excess_ = 1 - limit / np.maximum(strengths, limit)
        return self

    def transform(self, features: NDArray[np.floating]) -> NDArray[np.floating]:
        """In place, like the scaler before it."""
        features -= (features @ self.directions_.T * self.excess_) @ self.directions_
        return features
