import pytest
import torch

from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.classifier import Classifier, load_classifier, predict, save_classifier
from lesionforge.ensemble.settings import Recipe
from lesionforge.ensemble.views import views_of
from lesionforge.nets.device import Compute
from tests.support import lesions


@pytest.mark.parametrize(
    ("count", "close_up", "whole"), [(1, 0.2, 1), (2, 0.2, 1), (8, 0.2, 4), (4, 0, 4), (4, 0.01, 4)]
)
def test_half_of_the_views_lose_the_frames_edge(count, close_up, whole):
    framed = torch.nn.functional.pad(torch.ones(1, 3, 16, 16), (2, 2, 2, 2))
    brightness = [float(view.mean()) for view in views_of(framed, count, close_up)]
    assert brightness == pytest.approx([0.64] * whole + [1] * (count - whole))


def test_a_stored_member_keeps_its_close_ups(tmp_path):
    images = Selection.of(lesions({"drawn_mole": 3})[0])
    recipe = Recipe(model="test_resnet", weights="random", size=32, random_head=True, close_up=0.3)
    model = Classifier(recipe, "ab").eval()
    close = predict(model, images, Compute())
    save_classifier(model, file := tmp_path / "member.safetensors")
    assert (predict(load_classifier(file), images, Compute()) == close).all()
    model.recipe = recipe.model_copy(update={"close_up": 0})
    assert (predict(model, images, Compute()) != close).all()
