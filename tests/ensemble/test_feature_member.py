import numpy as np
import pytest

from lesionforge.ensemble.feature_member import FeatureMember
from lesionforge.ensemble.heads import HEADS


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
