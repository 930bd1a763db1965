import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from lesionforge.ensemble.calibration import Calibration, reliability
from lesionforge.ensemble.choice import choose_arm
from lesionforge.ensemble.intervals import (
    HELPED,
    HURT,
    Effect,
    group_weights,
    paired_effect,
    verdicts,
)
from lesionforge.ensemble.metrics import brier_score, log_loss, measure
from lesionforge.ensemble.scoring import Scorer
from lesionforge.pipeline.report.steps import Step, effects

LABELS = np.repeat([0, 1, 2], [300, 80, 20])
GROUPS = np.arange(400) // 2


def model(skill, seed):
    noise = np.random.default_rng(seed).normal(size=(400, 3))
    return softmax(skill * np.eye(3)[LABELS] + noise, axis=1)


def test_every_measure_agrees_with_scikit_learn():
    probabilities, weights = model(1, 0).round(1), group_weights(GROUPS)[:3]  # rounded, for ties
    predicted = probabilities.argmax(1)
    ours = measure(LABELS, predicted, probabilities, weights)
    for draw, weight in enumerate(weights):
        pair, weighted = (LABELS, predicted), {"sample_weight": weight}
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            *pair, average=None, **weighted
        )
        auc = [
            metrics.roc_auc_score(c == LABELS, probabilities[:, c], **weighted) for c in range(3)
        ]
        theirs = {
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "auc": auc,
            "specificity": [
                metrics.recall_score(c != LABELS, predicted != c, **weighted) for c in range(3)
            ],
            "accuracy": metrics.accuracy_score(*pair, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(*pair, **weighted),
            "macro_f1": metrics.f1_score(*pair, average="macro", **weighted),
            "weighted_f1": metrics.f1_score(*pair, average="weighted", **weighted),
            "macro_auc": np.mean(auc),
        }
        assert ours.keys() == theirs.keys()
        for name, value in theirs.items():
            assert ours[name][draw] == pytest.approx(value), name


def test_the_measures_of_calibration_agree_with_scikit_learn():
    probabilities = model(1, 0)
    assert log_loss(LABELS, probabilities) == pytest.approx(metrics.log_loss(LABELS, probabilities))
    briers = [metrics.brier_score_loss(c == LABELS, probabilities[:, c]) for c in range(3)]
    assert brier_score(LABELS, probabilities) == pytest.approx(sum(briers))
    bins = reliability(probabilities[:, 0], LABELS == 0)[["observed", "stated"]].to_numpy().T
    assert bins == pytest.approx(
        np.array(calibration_curve(LABELS == 0, probabilities[:, 0], n_bins=10, strategy="uniform"))
    )


def test_intervals_cover_the_truth_when_views_of_a_lesion_agree():
    score, covered = Scorer("abc", LABELS, GROUPS), []
    for seed in range(100):
        found = np.random.default_rng(seed).random(200)[GROUPS] < 0.7
        predicted = np.where(found, LABELS, (LABELS + 1) % 3)
        table = score.with_intervals(np.eye(3)[predicted], predicted).query("measure == 'recall'")
        covered.append(((table["low"] < 0.7) & (table["high"] > 0.7))[:2])
    assert 0.9 <= np.mean(covered) < 1


def test_a_measure_without_cases_is_undefined_and_not_zero():
    result = measure(np.array([0, 0, 1]), np.array([0, 0, 0]), np.full((3, 3), 1 / 3))
    assert np.isnan([result["recall"][0, 2], result["precision"][0, 1], result["auc"][0, 2]]).all()
    assert result["balanced_accuracy"][0] == 0.5


def test_a_group_is_drawn_as_one():
    weights = group_weights(GROUPS)
    assert np.array_equal(weights[:, ::2], weights[:, 1::2])
    assert not np.array_equal(weights[:, 0], weights[:, 2])


def table_of_effects(first_skill, second_skill, seed, seeds=3):
    """As in the report. Both arms find the same images hard, as real models do."""
    score, hardness = Scorer("abc", LABELS, GROUPS), model(0, seed) ** 0.7
    arms = [
        [score(hardness * model(skill, (seed, arm, n))) for n in range(seeds)]
        for arm, skill in enumerate([first_skill, second_skill])
    ]
    return effects(score, [Step("control", None, arms[1]), Step("arm", "control", arms[0])]).dropna(
        subset="control"
    )


def test_arms_that_differ_by_seed_alone_are_rarely_called_different():
    tables = [table_of_effects(1, 1, seed) for seed in range(60)]
    assert np.mean([table["verdict"].isin([HELPED, HURT]).any() for table in tables]) <= 0.05


def test_a_real_difference_needs_three_seeds():
    assert table_of_effects(3, 1, 0)["verdict"].iloc[0] == HELPED
    assert table_of_effects(1, 3, 0)["verdict"].iloc[0] == HURT
    assert set(table_of_effects(3, 1, 0, seeds=2)["verdict"]) == {"not tested"}


def test_many_comparisons_raise_the_bar():
    borderline, nothing = Effect(0.1, 0.01, 0.19, 0.03, 3), Effect(0, -0.1, 0.1, 1, 3)
    assert verdicts([borderline]) == [HELPED]
    assert verdicts([borderline, nothing]) == ["no clear effect"] * 2


def test_two_agreeing_cases_prove_nothing():
    assert paired_effect(np.ones((3, 100)), groups=2).low < 0


@pytest.mark.parametrize(
    ("skill", "seeds", "flagged", "chosen"),
    [
        (2, 3, [], "gan"),
        (1.02, 3, [], "resample"),
        (2, 1, [], "resample"),
        (2, 3, ["gan"], "resample"),
    ],
)
def test_resample_stays_unless_an_eligible_arm_clearly_beats_it(skill, seeds, flagged, chosen):
    arms = {"resample": [model(1, n) for n in range(seeds)]}
    arms["gan"] = [model(skill, 10 + n) for n in range(seeds)]
    assert choose_arm({"val": arms}, LABELS, GROUPS, flagged)[0] == chosen


def test_an_arm_that_only_holds_up_under_other_cameras_is_chosen():
    def arms(control, bank):
        skills = {"resample": control, "bank": bank}
        return {arm: [model(skill, n) for n in range(3)] for arm, skill in skills.items()}

    sets = {"val": arms(2, 2), "other_cameras": arms(0.5, 2)}
    chosen, evidence = choose_arm(sets, LABELS, GROUPS, [])
    auc = evidence["other_cameras_macro_auc"]
    assert (chosen, evidence["change"][1]) == ("bank", pytest.approx(auc[1] - auc[0]))
    assert choose_arm({"val": sets["val"]}, LABELS, GROUPS, [])[0] == "resample"


def test_calibration_leaves_in_a_mix_that_the_model_did_not_learn():
    rng, prior = np.random.default_rng(0), np.array([0.8, 0.15, 0.05])
    labels = rng.choice(3, 5000, p=prior)
    true = softmax(1.5 * (1.5 * np.eye(3)[labels] + rng.normal(size=(5000, 3))) + np.log(prior), 1)
    calibration = Calibration([1 / 3] * 3, prior.tolist()).fitted(true, labels)
    assert np.abs(calibration.apply(true) - true).mean() < 0.01


def test_calibration_recovers_true_probabilities_from_a_balanced_overconfident_model():
    rng, prior = np.random.default_rng(0), np.array([0.8, 0.15, 0.05])
    labels = rng.choice(3, 5000, p=prior)
    evidence = 1.5 * (1.5 * np.eye(3)[labels] + rng.normal(size=(5000, 3)))
    mix = np.array([0.5, 0.3, 0.2])
    output = softmax(2 * evidence + np.log(mix), axis=1)
    calibration = Calibration(mix.tolist(), prior.tolist()).fitted(output, labels)
    calibrated = calibration.apply(output)
    assert calibration.temperature == pytest.approx(2, abs=0.1)
    assert np.abs(calibrated - softmax(evidence + np.log(prior), axis=1)).mean() < 0.01
    assert np.array_equal(calibration.decide(calibrated, "balanced"), evidence.argmax(1))
    assert np.array_equal(calibration.decide(calibrated, "most_probable"), calibrated.argmax(1))
