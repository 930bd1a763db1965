"""Training as a CUDA graph. These need a GPU."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.feed import TrainingSet
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.ensemble.step import Step
from lesionforge.gan.settings import GanSettings
from lesionforge.gan.training import train_gan
from lesionforge.nets import replay
from lesionforge.nets.device import Compute
from lesionforge.nets.settings import Backbone
from tests.support import Interrupt, lesions, stop_at

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

IMAGES, LABELS = lesions({"drawn_mole": 20, "drawn_red": 20})
WIDE = AugmentSettings(stretch=0.1, saturation=0.2, gamma=0.2, sharpness=0.5, dark_ring=0.2)


@pytest.fixture
def replays(monkeypatch):
    """One entry for each replay of a graph."""
    entries, original = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: entries.append(original(g)))
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    return entries


@contextmanager
def never_recording():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay, "_PLAIN_STEPS", 10**6)
        yield


def train(precision="float32", options=None, **changes):
    tiny = {"model": "test_resnet", "weights": "random", "size": 32, "steps": 12, "batch": 8}
    recipe = Recipe(**tiny | {"checks": 2, "mixup": 0.5, "drop_path": 0.1} | changes)
    images, weights = Selection.of(IMAGES), np.ones(len(LABELS))
    data = TrainingSet(images, LABELS, weights, weights), Validation(images, LABELS)
    compute = Compute(torch.device("cuda"), precision, graphs=True)
    model, curve = fit(recipe, WIDE, "ab", *data, 0, compute, **options or {})
    return model.state_dict(), curve


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "rmsprop"])
def test_a_replayed_member_is_the_plainly_trained_one(replays, optimizer):
    with never_recording():
        plain, _ = train(optimizer=optimizer, frozen_steps=3)
    torch.testing.assert_close(train(optimizer=optimizer, frozen_steps=3)[0], plain)
    assert len(replays) == 10


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_a_resumed_member_that_grows_ends_where_an_unbroken_one_does(replays, optimizer):
    saved, growing = {}, {"steps": 24, "start_size": 16, "optimizer": optimizer}
    with pytest.raises(Interrupt):
        train(options={"on_step": stop_at(5, saved)}, **growing)
    torch.testing.assert_close(train(options={"saved": saved}, **growing)[0], train(**growing)[0])


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_learns_in_a_graph(replays, precision):
    _, curve = train(precision, steps=80, rate=5e-3)
    assert curve["val_macro_auc"].iloc[-1] > 0.9
    assert len(replays) == 78


def test_a_network_that_waits_for_the_gpu_trains_without_a_graph(replays, monkeypatch):
    classify = Classifier.classify
    monkeypatch.setattr(Classifier, "classify", lambda m, x: classify(m, x) * bool(x.sum() > 0))
    assert train(steps=80, rate=5e-3)[1]["val_macro_auc"].iloc[-1] > 0.9
    assert replays == []


def test_a_card_too_small_for_the_batch_takes_it_in_pieces(replays, monkeypatch):
    sizes, logits = [], Step._logits
    monkeypatch.setattr(Step, "_logits", lambda step, x: sizes.append(len(x)) or logits(step, x))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(3e9 / torch.cuda.mem_get_info()[1])
    try:
        _, curve = train("bfloat16", model="resnet50", size=224, batch=128)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert sizes[0] == 128 > sizes[-1]
    assert (curve["step"].iloc[-1], len(replays) > 5) == (12, True)


def test_a_replayed_gan_is_the_plainly_trained_one(replays):
    frozen = Backbone(model="test_efficientnet", weights="random")
    tiny = {"size": 32, "total_kimg": 0.048, "batch": 8, "width": 4, "code_size": 8, "snapshots": 2}
    arguments = GanSettings(**tiny, discriminator=frozen), Selection.of(IMAGES), LABELS, np.std
    with never_recording():
        plain = train_gan(*arguments, Compute(torch.device("cuda"), graphs=True))
    replayed = train_gan(*arguments, Compute(torch.device("cuda"), graphs=True))
    # Resizing's gradient is summed in any order, so the two differ a little.
    gap = np.abs(replayed.sheets.astype(int) - plain.sheets).mean()
    assert gap < np.abs(plain.sheets[0].astype(int) - plain.sheets[1]).mean() / 3
    assert len(replays) == 4
