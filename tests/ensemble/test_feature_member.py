import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from lesionforge.ensemble.feature_member import FeatureMember
from lesionforge.ensemble.head_forms import FORMS
from lesionforge.ensemble.heads import HEADS, Head, new_head


def points(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), 4))
    return (2.5 * np.eye(4)[labels] + noise).astype(np.float32), labels


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("counts", [[100, 100], [100, 100, 100]])
def test_every_head_gives_probabilities_and_is_stored(tmp_path, head, counts):
    training, validation, (features, labels) = (points(counts, seed) for seed in range(3))
    member = FeatureMember.fit(head, *training, np.ones(sum(counts)), 0).tempered(*validation)
    member.save(tmp_path / "member", {})
    output = FeatureMember.load(tmp_path / "member")(features)
    assert np.array_equal(output, member(features))
    assert output.sum(1) == pytest.approx(1)
    assert (accuracy := (output.argmax(1) == labels).mean()) > 0.85
    assert output.max(1).mean() == pytest.approx(accuracy, abs=0.06)


@pytest.mark.parametrize("head", HEADS)
def test_balancing_weights_reach_every_head(head):
    (features, labels), (new, _) = points([600, 30], 0), points([0, 300], 1)
    found = [
        (FeatureMember.fit(head, features, labels, weights, 0)(new).argmax(1) == 1).mean()
        for weights in (np.ones(630), 1 / np.bincount(labels)[labels])
    ]
    assert found[1] > found[0]


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("head", [*HEADS, "lda"])
@pytest.mark.parametrize("counts", [[60, 40], [60, 40, 20, 30]])
def test_a_heads_arrays_score_as_scikit_learn_does(head, counts, monkeypatch):
    lda = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"
    monkeypatch.setitem(HEADS, "lda", Head(lda, {}, "linear"))
    training, (new, _) = points(counts, 0), points(counts, 1)
    fitted = new_head(head, 0, sum(counts)).fit(*training)
    if hasattr(fitted, "decision_function"):
        margins = fitted.decision_function(new)
        expected = margins if len(counts) > 2 else np.outer(margins, [-0.5, 0.5])
    else:
        expected = np.log(fitted.predict_proba(new) + 0.01)
    form = FORMS[HEADS[head].form].of(fitted, *training)
    assert form.scores(new) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("head", ["svm", "tree", "bayes", "knn", "logistic"])
@pytest.mark.parametrize("classes", [2, 3])
def test_stored_members_predict_without_scikit_learn(tmp_path, monkeypatch, head, classes):
    """The archive holds members of format 1, and what they said under scikit-learn 1.9."""
    shutil.unpack_archive(Path(__file__).with_name("skops_members.tar.xz"), tmp_path, filter="data")
    for name in {"skops", *(name for name in sys.modules if name.startswith(("sklearn", "skops")))}:
        monkeypatch.setitem(sys.modules, name, None)
    features = np.load(tmp_path / f"features_{classes}.npy")
    then = np.load(tmp_path / f"{head}_{classes}.npy")
    released = FeatureMember.load(tmp_path / f"{head}_{classes}.safetensors")
    released.save(tmp_path / "today", {})
    for member in (released, FeatureMember.load(tmp_path / "today")):
        assert member(features) == pytest.approx(then, abs=1e-5)


def test_the_logistic_penalty_weighs_against_the_summed_loss():
    features, labels = points([50, 50], 0)
    fitted = LogisticRegression(alpha=100, tol=1e-8).fit(features.astype(float), labels)
    # At the optimum, the penalty's gradient cancels that of the summed log loss.
    pull = features.T @ (labels - fitted.predict_proba(features)[:, 1])
    assert 100 * fitted.coef_[0] == pytest.approx(pull, abs=1e-3)
