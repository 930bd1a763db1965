import numpy as np
import pytest
import torch

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.augment import augment
from lesionforge.ensemble.classifier import Classifier, load_classifier, predict, save_classifier
from lesionforge.ensemble.feed import TrainingSet
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.gradcam import heat_maps
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.nets.device import Compute

STILL = AugmentSettings(rotate_degrees=0, flip=False, zoom=0, shift=0, brightness=0, tint=0)


@pytest.mark.parametrize("model", ["test_resnet", "test_vit"])
def test_a_head_on_levels_learns_is_stored_and_shows_where_it_looked(tmp_path, model):
    pixels, labels = (
        np.random.default_rng(0).integers(100, 140, (16, 64, 64, 3), np.uint8),
        np.arange(16) % 2,
    )
    pixels[1::2, :16, :16] = 255, 0, 0
    images, evenly = Selection.of(pixels), np.ones(16)
    recipe = Recipe(
        model=model, weights="random", size=64, levels=[0, 1], steps=60, batch=8, views=1, checks=1
    )
    trained, _ = fit(
        recipe,
        STILL,
        "ab",
        TrainingSet(images, labels, evenly, evenly),
        Validation(images, labels),
        0,
        Compute(),
    )
    save_classifier(trained, tmp_path / "member")
    stored = load_classifier(tmp_path / "member")
    assert predict(stored, images, Compute()).argmax(1).tolist() == labels.tolist()
    (heat,) = heat_maps([(stored, images.take(slice(1, 2)))], np.array([1]))
    assert heat[:7, :7].mean() > 3 * heat[14:, 14:].mean()


def test_levels_that_a_network_lacks_are_refused():
    with pytest.raises(UserError, match=r"has no levels \[40\]"):
        Classifier(Recipe(model="test_resnet", weights="random", size=32, levels=[40]), "ab")


def test_a_window_keeps_the_scale_and_stays_inside_the_frame():
    ramp = torch.linspace(0, 1, 64).expand(20, 3, 64, 64).clone()
    windows = augment(ramp, STILL, 32)
    assert torch.allclose(windows.diff(dim=-1), torch.tensor(1 / 63), atol=1e-5)
    assert windows[:, 0, 0, 0].std() > 0.02
