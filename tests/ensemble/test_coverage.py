"""Seeded simulations: a 95% interval must hold the truth, and still say something."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from benchmarks.interval_coverage import CLINICS
from lesionforge.ensemble.intervals import paired_effect
from lesionforge.ensemble.metrics import measure
from lesionforge.ensemble.scoring import Scorer


def intervals(labels, predicted, groups=None):
    groups = np.arange(len(labels)) if groups is None else groups
    table = Scorer("abc", labels, groups).with_intervals(np.eye(3)[predicted], predicted)
    return table.set_index(["measure", "label"])[["low", "high"]].sort_index()


@pytest.mark.parametrize(
    ("clinic", "widest"),
    [
        ("1 rare, recall 0.5", 0.42),
        ("3 rare, recall 0.8", 0.35),
        ("5 rare, recall 0.15", 0.3),
        ("10 rare, recall 0.95", 0.2),
        ("5 rare, 1 to 4 photos", 0.3),
        ("subgroup of 10 lesions", 0.6),
    ],
)
def test_every_measures_interval_holds_the_truth(clinic, widest):
    table = CLINICS[clinic].coverage(trials=200)
    assert table["covered"].min() >= 0.93, table
    assert table["width"]["balanced_accuracy"] < widest


@pytest.mark.parametrize("photos", [1, 3])
@pytest.mark.parametrize("found", [0, 4, 9, 10])
def test_a_share_of_lesions_gets_clopper_and_pearsons_interval(found, photos):
    labels = np.repeat([0, 1, 2], [50, 20, 10])
    predicted = np.r_[labels[: 70 + found], np.zeros(10 - found, int)]
    table = intervals(*(part.repeat(photos) for part in (labels, predicted, np.arange(80))))
    exact = binomtest(found, 10).proportion_ci()
    assert table.loc["recall", "c"].tolist() == pytest.approx(tuple(exact), abs=0.03)


def test_a_class_of_one_lesion_leaves_its_share_of_the_mean_open():
    labels, groups = np.repeat([0, 1, 2], [200, 200, 4]), np.arange(404).clip(max=400)
    low, high = intervals(labels, labels, groups).loc["balanced_accuracy", ""]
    assert (low, high) == pytest.approx((2 / 3, 1), abs=0.02)


def test_with_many_cases_the_interval_is_the_usual_one():
    labels = np.repeat([0, 1, 2], 500)
    predicted = np.where(np.arange(1500) % 5, labels, (labels + 1) % 3)
    reach = 1.96 * np.sqrt(0.8 * 0.2 / 1500)
    low, high = intervals(labels, predicted).loc["balanced_accuracy", ""]
    assert (low, high) == pytest.approx((0.8 - reach, 0.8 + reach), abs=0.004)


def test_an_absent_class_has_no_interval_and_spoils_no_mean():
    table = intervals(np.array([0, 0, 1]), np.array([0, 2, 0]))
    assert table.xs("", level="label").notna().all(axis=None)
    assert table.loc["recall", "c"].isna().all()


@pytest.mark.parametrize("rare", [1, 3, 10])
def test_the_interval_of_a_change_allows_for_a_rare_class(rare):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [100, 30, rare])

    def two_models(labels):
        shared, *own = rng.normal(size=(3, len(labels), 3))
        return [
            softmax(skill * np.eye(3)[labels] + 0.8 * shared + 0.6 * noise, axis=1)
            for skill, noise in zip((2.3, 1.5), own, strict=True)
        ]

    many = labels.repeat(1000)
    better, worse = (measure(many, p.argmax(1), p) for p in two_models(many))
    score = Scorer("abc", labels, np.arange(len(labels)))
    pairs = [list(map(score, two_models(labels))) for _ in range(200)]
    for name in ("balanced_accuracy", "macro_f1", "macro_auc"):
        true, counted = (better[name] - worse[name])[0], name != "macro_auc"
        effects = [
            paired_effect((a[name] - b[name])[None], score.groups, counted) for a, b in pairs
        ]
        assert np.mean([effect.low <= true <= effect.high for effect in effects]) >= 0.93, name
