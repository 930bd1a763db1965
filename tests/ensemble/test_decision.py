from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.calibration import Calibration
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.flags import DISAGREE, UNLIKE
from lesionforge.ensemble.gradcam import heat_maps
from lesionforge.ensemble.novelty import Novelty
from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.device import Compute
from lesionforge.nets.settings import Backbone
from tests.support import lesions

MIX = [0.1, 0.1, 0.8]
DECIDER = Decider(["bcc", "mel", "nv"], Calibration(MIX, MIX), "balanced", ["bcc", "mel"])


@pytest.mark.parametrize(
    ("wanted", "threshold"), [(1, 0.05), (0.95, 0.05), (0.91, 0.05), (0.9, 0.1), (0.5, 0.5)]
)
def test_the_threshold_has_the_finite_sample_rank(wanted, threshold):
    scores = np.r_[np.arange(1, 21) / 20, 0.01, 0.99]
    mean = np.stack([scores / 2, scores / 2, 1 - scores], axis=1)
    fitted = DECIDER.with_threshold(mean, np.array([0, 1] * 10 + [2, 2]), np.arange(22), wanted)
    assert (fitted.threshold, fitted.threshold_groups) == (pytest.approx(threshold), 20)


@pytest.mark.parametrize("photos", [1, 5])
@pytest.mark.parametrize(("lesions", "threshold"), [(4, 0.2), (18, 0.2), (19, 0.98)])
def test_a_few_clear_lesions_do_not_set_a_threshold_that_misses_others(lesions, photos, threshold):
    groups = np.repeat(np.arange(lesions), photos)
    mean = np.tile([0.49, 0.49, 0.02], (len(groups), 1))
    fitted = DECIDER.with_threshold(mean, np.zeros_like(groups), groups, 0.95)
    assert fitted.threshold == pytest.approx(threshold)


def test_without_malignant_cases_there_is_no_threshold():
    fitted = DECIDER.with_threshold(np.array([MIX]), np.array([2]), np.array([0]), 0.9)
    assert fitted.threshold is None


def test_a_decider_of_format_1_loads():
    fields = asdict(replace(DECIDER, wanted_sensitivity=0.95, threshold=0.1))
    del fields["threshold_groups"]
    assert Decider.from_json(fields).threshold == 0.1


def test_merged_classes_add_their_probabilities_and_their_priors():
    two = replace(DECIDER, merge={"bcc": "cancer", "mel": "cancer"})
    mean = np.array([[0.15, 0.01, 0.84], [0.11, 0.12, 0.77]])
    assert DECIDER.table(mean)["predicted"].tolist() == ["bcc", "mel"]
    assert two.table(mean)["predicted"].tolist() == ["nv", "cancer"]
    assert two.table(mean)["p_cancer"].tolist() == pytest.approx([0.16, 0.23])
    assert two.leading_class(mean).tolist() == [2, 1]
    assert replace(DECIDER, merge={"bcc": "nv"}).malignant_among_classes() is None


def test_flags_name_disagreement_and_strangeness():
    members = [np.eye(3)[[0, 0, 0]], np.eye(3)[[0, 0, 0]], np.eye(3)[[0, 1, 0]]]
    assert DECIDER.flags(members, np.array([0.9, 0.9, 1.1])).tolist() == ["", DISAGREE, UNLIKE]


def test_photographs_of_other_things_are_unlike_lesions(tmp_path):
    training, validation, new = (
        Selection.of(lesions({"drawn_mole": 50, "drawn_red": 50}, 64, seed)[0])
        for seed in (0, 100, 200)
    )
    fitted = Novelty.fit(Backbone(model="mobilenetv3"), training, validation, Compute())
    fitted.extract.save(tmp_path / "n")
    novelty = Novelty.load(tmp_path / "n", Compute())
    photos = [np.asarray(Image.fromarray(p).resize((64, 64))) for p in load_sample_images().images]
    assert (novelty(Selection.of(np.stack(photos))) > 1).all()
    assert (novelty(new) > 1).mean() < 0.1


@pytest.mark.parametrize("model", ["test_resnet", "test_convnext", "test_vit"])
def test_grad_cam_lights_the_corner_that_decides(model):
    torch.manual_seed(0)
    network = Classifier(Recipe(model=model, weights="random", size=128), ["plain", "spot"]).eval()
    pixels = np.full((3, 128, 128, 3), 200, np.uint8)
    pixels[1, :32, -32:] = pixels[2, -32:, :32] = (90, 0, 160)
    with torch.no_grad():
        features = network.body(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255)
        network.head.weight[1] = features[1:].mean(0) - features[0]
    maps = heat_maps([(network, Selection.of(pixels[1:]))], np.array([1, 1]))
    quarters = maps.unflatten(1, (2, -1)).unflatten(3, (2, -1)).mean((2, 4)).flatten(1)
    assert quarters.argmax(1).tolist() == [1, 2]
