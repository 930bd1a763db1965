import math

import numpy as np
import pytest

from lesionforge.ensemble.threshold import groups_needed, highest_threshold

PHOTOS = {
    "one": lambda ease, rng: np.ones(len(ease), int),
    "several": lambda ease, rng: rng.integers(1, 5, len(ease)),
    "more of hard lesions": lambda ease, rng: np.where(ease < -0.5, 3, 1),
    "more of easy lesions": lambda ease, rng: np.where(ease > -0.5, 3, 1),
}


def scored_photos(lesions, photos, rng):
    ease = rng.normal(size=lesions)
    groups = np.repeat(np.arange(lesions), PHOTOS[photos](ease, rng))
    return ease[groups] + 0.3 * rng.normal(size=len(groups)), groups


def found_among_new(lesions, photos, trials=2000):
    """The mean share of new lesions, and of new images."""
    rng = np.random.default_rng(0)
    cuts = np.sort(
        [highest_threshold(*scored_photos(lesions, photos, rng), 0.95) for _ in range(trials)]
    )
    scores, groups = scored_photos(200_000, photos, rng)
    found = np.searchsorted(cuts, scores, "right") / trials
    return np.average(found, weights=1 / np.bincount(groups)[groups]), found.mean()


@pytest.mark.parametrize("photos", PHOTOS)
@pytest.mark.parametrize("lesions", [19, 30, 39, 60, 150])
def test_the_threshold_keeps_its_sensitivity_on_new_lesions(lesions, photos):
    by_lesion, by_image = found_among_new(lesions, photos)
    assert 0.947 < by_lesion < 0.985
    assert by_image > 0.94


def test_repeated_photos_do_not_pass_for_more_lesions():
    scores, groups = np.arange(1.0, 60), np.arange(59)
    assert highest_threshold(scores, groups, 0.95) == 3
    assert highest_threshold(scores.repeat(4), groups.repeat(4), 0.95) == 3


def test_how_many_lesions_a_sensitivity_needs():
    assert list(map(groups_needed, [0.5, 0.9, 0.95, 0.97, 0.99, 1])) == [1, 9, 19, 33, 99, math.inf]
