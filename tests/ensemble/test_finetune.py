import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch.optim.optimizer import register_optimizer_step_pre_hook

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble import feed, finetune
from lesionforge.ensemble import step as step_module
from lesionforge.ensemble.classifier import Classifier, load_classifier, predict, save_classifier
from lesionforge.ensemble.feed import TrainingSet
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.nets.checkpoints import DivergedError
from lesionforge.nets.device import Compute
from lesionforge.nets.settings import Backbone
from tests.support import Interrupt, lesions, stop_at

CLASSES = ["mole", "red"]
IMAGES, LABELS = lesions({"drawn_mole": 20, "drawn_red": 20})


def recipe(**changes):
    tiny = {"model": "test_resnet", "weights": "random", "size": 32, "steps": 6, "batch": 8}
    return Recipe(**tiny | {"checks": 2, "views": 1} | changes)


def train(recipe, rows=slice(None), seed=0, compute=None, augment=None, **options):
    images, labels = Selection.of(IMAGES[rows]), LABELS[rows]
    training = TrainingSet(images, labels, np.ones(len(labels)), np.ones(len(labels)))
    arguments = training, Validation(images, labels), seed, compute or Compute()
    return fit(recipe, augment or AugmentSettings(), CLASSES, *arguments, **options)


def changed(first, second):
    theirs = second.state_dict()
    return {key for key, value in first.state_dict().items() if not torch.equal(value, theirs[key])}


@pytest.mark.parametrize(
    ("optimizer", "rate"), [("adamw", 5e-3), ("adam", 5e-3), ("sgd", 0.1), ("rmsprop", 3e-3)]
)
def test_every_optimiser_learns(optimizer, rate):
    _, curve = train(recipe(optimizer=optimizer, rate=rate, steps=50, weight_decay=0))
    assert curve["val_macro_auc"].iloc[-1] > 0.9
    assert curve["train_loss"].iloc[-1] < 0.6


@pytest.mark.parametrize(
    "name",
    ["vgg16", "vgg19", "resnet50", "resnet101", "mobilenetv1", "mobilenetv2", "mobilenetv3"],
)
def test_each_of_the_seven_backbones_trains_from_a_local_file(tmp_path, name):
    source = timm.create_model(Backbone(model=name).timm_name).state_dict()
    save_file(source, file := tmp_path / "weights.safetensors")
    model, _ = train(
        recipe(model=name, weights=str(file), steps=2, batch=2, checks=1, unfreeze_from=0.5),
        slice(18, 22),
    )
    file.unlink()
    same = [torch.equal(v, source[k]) for k, v in model.body.network.named_parameters()]
    assert same[0]
    assert not all(same)


@pytest.mark.parametrize(("name", "size"), [("alexnet", 64), ("compact_cnn", 28)])
def test_own_networks_learn_under_a_dense_head_and_are_stored(tmp_path, name, size):
    model, curve = train(
        recipe(model=name, size=size, dense=[16], dropout=0.1, steps=40, rate=5e-4)
    )
    assert curve["val_macro_auc"].iloc[-1] > 0.9
    save_classifier(model, tmp_path / "model")
    outputs = [
        predict(m, Selection.of(IMAGES), Compute())
        for m in (model, load_classifier(tmp_path / "model"))
    ]
    assert np.array_equal(*outputs)


def test_alexnet_takes_torchvisions_weights(tmp_path):
    source = torchvision.models.alexnet().state_dict()
    save_file(source, file := tmp_path / "weights.safetensors")
    model = Classifier(recipe(model="alexnet", weights=str(file), size=64), CLASSES)
    file.unlink()
    assert torch.equal(model.body.network.features[10].weight, source["features.10.weight"])


def test_frozen_layers_keep_their_weights_and_statistics():
    settings = recipe(unfreeze_from="layer3", frozen_steps=4)
    start, _ = train(recipe(steps=0, frozen_steps=1))
    moved = {key.split(".")[2] for key in changed(train(settings)[0], start) if "body" in key}
    assert moved == {"layer3", "layer4"}


def test_the_frozen_phase_moves_the_head_alone():
    short, long = (train(recipe(steps=0, frozen_steps=steps))[0] for steps in (1, 20))
    assert changed(short, long) == {"head.weight", "head.bias"}


def test_plain_training_takes_the_textbook_step(monkeypatch):
    monkeypatch.setattr(step_module, "_LARGEST_GRADIENT", 1e-3)
    rates, norms = [], []

    def watch(optimizer, *_):
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        rates.append({group["lr"] for group in optimizer.param_groups})
        norms.append(torch.nn.utils.get_total_norm([p.grad for p in parameters]))

    plain = {"constant_rate": True, "unclipped": True, "random_head": True}
    with register_optimizer_step_pre_hook(watch):
        train(recipe(optimizer="sgd", rate=0.01, steps=20, **plain))
    assert rates == [{0.01}] * 20
    assert min(norms) > 0.01


@pytest.mark.parametrize("random_head", [False, True])
def test_only_a_random_head_moves_the_backbone_in_the_first_step(random_head):
    settings = {"steps": 1, "checks": 1, "optimizer": "sgd", "weight_decay": 0}
    slow, fast = (train(recipe(rate=r, random_head=random_head, **settings))[0] for r in (0.1, 1))
    assert any(key.startswith("body") for key in changed(slow, fast)) == random_head


def test_an_unknown_layer_lists_the_known_ones():
    with pytest.raises(UserError, match=r"no layer 'stage9'.*layer1"):
        Classifier(recipe(unfreeze_from="stage9"), CLASSES)


@pytest.mark.parametrize(("step", "total"), [(1, None), (3, 9), (8, 9)])
def test_a_resumed_run_ends_where_an_unbroken_one_does(step, total):
    settings = recipe(frozen_steps=5, steps=9, checks=3, patience=3, dropout=0.2, start_size=16)
    unbroken, curve = train(settings)
    saved = {}
    with pytest.raises(Interrupt):
        train(settings, on_step=stop_at(step, saved, total))
    resumed, resumed_curve = train(settings, saved=saved)
    assert changed(unbroken, resumed) == set()
    assert curve.equals(resumed_curve)


def test_early_stopping_returns_the_best_check(monkeypatch):
    scores, states = iter([0.6, 0.9, 0.8, 0.7, 1.0]), {}
    monkeypatch.setattr(finetune, "macro_auc", lambda *_: next(scores))

    def keep(done, total, state):
        states[done] = state()["model/head.weight"].clone()

    model, curve = train(recipe(steps=10, checks=5, patience=2), on_step=keep)
    assert curve["step"].tolist() == [2, 4, 6, 8]
    assert torch.equal(model.head.weight, states[4])


def test_arms_share_their_starting_weights_and_seeds_do_not():
    frozen = recipe(steps=0, frozen_steps=1)
    first, other_data, other_seed = (
        train(frozen),
        train(frozen, slice(10, 30)),
        train(frozen, seed=1),
    )
    assert changed(first[0].body, other_data[0].body) == set()
    assert changed(first[0].body, other_seed[0].body)


def test_fewer_images_than_one_batch_train():
    _, curve = train(recipe(batch=16), slice(19, 22))
    assert curve["step"].iloc[-1] == 6


def test_a_nan_loss_is_an_error():
    with pytest.raises(DivergedError, match="Lower its `rate`"):
        train(recipe(optimizer="sgd", rate=1e30))


def test_a_batch_too_large_for_the_device_is_accumulated(monkeypatch):
    settings = recipe(model="test_convnext", optimizer="sgd", rate=0.1)  # no batch norm
    whole, _ = train(settings)
    classify = Classifier.classify

    def at_most_two(self, features):
        if len(features) > 2:
            raise torch.OutOfMemoryError
        return classify(self, features)

    monkeypatch.setattr(Classifier, "classify", at_most_two)
    torch.testing.assert_close(
        train(settings)[0].state_dict(), whole.state_dict(), atol=1e-4, rtol=0
    )


def test_a_compiled_step_is_one_graph_and_trains_the_same_model(monkeypatch):
    graphs, compile_ = [], torch.compile

    def backend(graph, inputs):  # generating machine code would take a minute
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda model, **_: compile_(model, backend=backend))
    assert changed(train(recipe(compile=True))[0], train(recipe())[0]) == set()
    assert len(graphs) == 1


@pytest.mark.parametrize("name", ["test_resnet", "test_convnext", "test_vit"])
def test_blocks_are_skipped_in_training_and_never_in_prediction(name):
    body = Classifier(recipe(model=name, drop_path=0.5), CLASSES).body
    for parameter in body.parameters():  # some blocks start out doing nothing
        torch.nn.init.normal_(parameter, std=0.2)
    copies = torch.rand(1, 3, 32, 32).expand(16, -1, -1, -1)
    spreads = [body.train(mode)(copies).std(0).max() for mode in (False, True)]
    assert spreads[0] < 1e-5 < 1e-3 < spreads[1]


def test_images_kept_on_the_device_give_the_same_model(monkeypatch):
    from_disk, _ = train(recipe())
    monkeypatch.setattr(feed, "_has_room", lambda *_: True)
    assert changed(train(recipe())[0], from_disk) == set()


UNCHANGED = AugmentSettings(rotate_degrees=0, flip=False, zoom=0, shift=0, brightness=0, tint=0)


def images_through_the_first_layer(settings, augment):
    counts = []

    def count(layer, inputs):
        is_first = isinstance(layer, torch.nn.Conv2d) and layer.in_channels == 3
        counts.append(len(inputs[0]) if is_first else 0)

    with torch.nn.modules.module.register_module_forward_pre_hook(count):
        return train(settings, augment=augment)[0], sum(counts)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3_small", "test_convnext", "vgg11"])
def test_unchanged_images_pass_frozen_layers_once_and_teach_the_same(monkeypatch, name):
    settings = recipe(model=name, unfreeze_from=0.6, steps=30, checks=1, optimizer="sgd", rate=1e-3)
    once, few = images_through_the_first_layer(settings, UNCHANGED)
    monkeypatch.setattr(feed, "_MOST_MAP_BYTES", 0)
    always, many = images_through_the_first_layer(settings, UNCHANGED)
    assert many - few == 30 * 8 - len(IMAGES)
    assert once.head.weight.abs().max() > 0
    torch.testing.assert_close(once.state_dict(), always.state_dict(), atol=1e-4, rtol=1e-3)


def test_the_one_pass_through_frozen_layers_shows_progress_and_can_be_broken_off():
    settings = recipe(model="resnet18", unfreeze_from=0.6, frozen_steps=2, steps=30, checks=1)
    saved, stop = {}, len(IMAGES)  # the head's phase sees fewer
    with pytest.raises(Interrupt):
        train(settings, augment=UNCHANGED, on_step=stop_at(stop, saved, total=stop))
    assert saved["log/step"] == 0
    resumed, unbroken = (train(settings, augment=UNCHANGED, saved=s)[0] for s in (saved, None))
    assert changed(unbroken, resumed) == set()


@pytest.mark.parametrize(
    ("changes", "augment"),
    [
        ({}, UNCHANGED.model_copy(update={"flip": True})),
        ({"mixup": 0.5}, UNCHANGED),
        ({"drop_path": 0.1}, UNCHANGED),
        ({"model": "test_vit"}, UNCHANGED),
    ],
)
def test_frozen_layers_see_every_step_where_their_output_cannot_be_kept(changes, augment):
    settings = recipe(unfreeze_from=0.6, steps=30, checks=1, **changes)
    assert images_through_the_first_layer(settings, augment)[1] > 30 * 8


def test_float16_learns_with_scaled_gradients():
    settings = recipe(optimizer="sgd", rate=0.1, steps=3, checks=1)
    half, whole = (train(settings, compute=Compute(precision=p))[0] for p in ("float16", "float32"))
    assert whole.head.weight.abs().max() > 1e-3
    assert 0 < (half.head.weight - whole.head.weight).norm() / whole.head.weight.norm() < 0.05


def test_bfloat16_stays_close_to_float32():
    model, _ = train(
        recipe(model="test_efficientnet", train_depthwise=False),
        compute=Compute(precision="bfloat16"),
    )
    outputs = [
        predict(model, Selection.of(IMAGES), Compute(precision=p)) for p in ("bfloat16", "float32")
    ]
    assert 0 < np.abs(outputs[0] - outputs[1]).max() < 0.02


def test_classes_size_and_normalisation_travel_with_the_weights(tmp_path):
    model, _ = train(recipe(size=24, views=8))
    model.body.mean.fill_(0.3)
    save_classifier(model, tmp_path / "model.safetensors")
    loaded, images = load_classifier(tmp_path / "model.safetensors"), Selection.of(IMAGES)
    assert (loaded.classes, loaded.recipe.size) == (CLASSES, 24)
    assert np.array_equal(predict(loaded, images, Compute()), predict(model, images, Compute()))


def test_eight_views_make_a_prediction_ignore_orientation():
    model, _ = train(recipe(views=8, steps=20, rate=5e-3))
    upright, turned = Selection.of(IMAGES), Selection.of(np.rot90(IMAGES, axes=(1, 2)))
    for views, alike in [(8, True), (1, False)]:
        outputs = [predict(model, images, Compute(), views) for images in (upright, turned)]
        assert np.allclose(*outputs, atol=1e-5) == alike
