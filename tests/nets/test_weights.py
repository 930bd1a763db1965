"""A file of starting weights is loaded whole, or refused."""

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from lesionforge.data.errors import UserError
from lesionforge.ensemble.classifier import Classifier, save_classifier
from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.backbones import load_body, load_pyramid
from lesionforge.nets.device import Compute
from lesionforge.nets.features import FeatureExtractor
from lesionforge.nets.settings import Backbone
from tests.support import lesionforge

LOADERS = {
    "body": lambda backbone: load_body(backbone, 32),
    "pyramid": lambda backbone: load_pyramid(backbone, (1, 2, 3)),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "start.safetensors"


@pytest.fixture(params=LOADERS)
def load(request, file):
    def load(model, state):
        save_file(state, file)
        return LOADERS[request.param](Backbone(model=model, weights=str(file)))

    return load


def trained(network):
    """Its state, with no tensor left as a new network would have it."""
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) / 100)
    return network.state_dict()


def assert_holds(body, state):
    own = {k: v for k, v in body.network.state_dict().items() if v.is_floating_point()}
    stored = {(v.shape, v.float().contiguous().sum().item()) for v in state.values()}
    assert all((v.shape, v.contiguous().sum().item()) in stored for v in own.values())


@pytest.mark.parametrize("model", ["test_resnet", "test_efficientnet", "test_convnext"])
@pytest.mark.parametrize(
    ("classes", "dtype"), [(1000, torch.float32), (7, torch.float16), (0, torch.bfloat16)]
)
def test_timms_weights_load_with_any_head_and_precision(load, model, classes, dtype):
    network = timm.create_model(model, num_classes=classes)
    trained(network)
    state = network.to(dtype).state_dict()
    assert_holds(load(model, state), state)


def test_a_head_is_dropped_also_where_the_published_network_has_none(file):
    name = "vit_small_patch14_dinov2"
    save_file(state := trained(timm.create_model(name, num_classes=7, img_size=28)), file)
    assert_holds(load_body(Backbone(model=name, weights=str(file)), 28), state)


def test_torchvisions_weights_load_with_a_head_of_the_users(load):
    network = torchvision.models.resnet18()
    network.fc = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(512, 7))
    state = {f"module.{k}": v for k, v in trained(network).items() if "num_batches" not in k}
    assert_holds(load("resnet18", state), state)


@pytest.mark.parametrize(
    ("model", "theirs"),
    [
        ("mobilenetv2", "mobilenet_v2"),
        ("mobilenetv3", "mobilenet_v3_large"),
        ("mobilenetv3_small", "mobilenet_v3_small"),
        ("efficientnet_b0.ra4_e3600_r224_in1k", "efficientnet_b0"),
        ("convnext_tiny", "convnext_tiny"),
    ],
)
def test_torchvisions_weights_under_other_names_give_torchvisions_features(file, model, theirs):
    network, images = torchvision.models.get_model(theirs), torch.rand(4, 3, 64, 64)
    normalised = torchvision.transforms.functional.normalize(
        images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    )
    network.classifier[-1] = torch.nn.Identity()
    for module in network.modules():
        module.momentum = 1  # statistics that suit the weights, or the signal would die out
        if isinstance(module, torchvision.ops.StochasticDepth):
            module.p = 0  # skipped blocks would spoil those statistics
    trained(network)
    network(normalised)
    save_file(network.eval().state_dict(), file)
    features = load_body(Backbone(model=model, weights=str(file)), 64)(images)
    assert features.std(0).mean() > 1e-3
    torch.testing.assert_close(features, network(normalised), atol=1e-3, rtol=1e-3)


def test_torchvisions_weights_of_another_size_are_refused(load):
    with pytest.raises(UserError, match="Could not load"):
        load("mobilenetv3", torchvision.models.mobilenet_v3_small().state_dict())


@pytest.mark.parametrize("head", [{}, {"classifier.0.weight": torch.ones(7, 512)}])
def test_vgg_needs_no_fully_connected_layers(file, head):
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["A"])
    save_file(state := {f"features.{k}": v for k, v in trained(features).items()} | head, file)
    assert_holds(load_body(Backbone(model="vgg11", weights=str(file)), 32), state)


def test_a_pyramid_needs_only_its_own_layers(file):
    save_file(state := trained(timm.create_model("test_efficientnet", features_only=True)), file)
    backbone = Backbone(model="test_efficientnet", weights=str(file))
    assert_holds(load_pyramid(backbone, (1, 2)), state)
    with pytest.raises(UserError, match="conv_head"):
        load_body(backbone, 32)


@pytest.mark.parametrize("model", ["test_resnet", "test_convnext", "test_vit", "compact_cnn"])
def test_a_stored_member_starts_another_with_its_normalisation(file, model):
    member = Classifier(Recipe(model=model, weights="random", size=32, dense=[4]), ["a", "b"])
    trained(member)
    save_classifier(member.eval(), file)
    images = torch.rand(2, 3, 32, 32)
    backbone = Backbone(model=model, weights=str(file))
    assert torch.equal(load_body(backbone, 32)(images), member.body(images))
    assert load_body(backbone, 64)(torch.rand(2, 3, 64, 64)).isfinite().all()


@pytest.mark.parametrize("usual", [{}, {"mean": torch.ones(3)}])
def test_a_stored_frozen_backbone_loads(file, usual):
    extractor = FeatureExtractor(Backbone(model="test_resnet", weights="random"), 32, Compute())
    extractor.usual = usual
    extractor.save(file)
    assert_holds(load_body(Backbone(model="test_resnet", weights=str(file)), 32), extractor.weights)


def test_a_file_draws_the_random_numbers_of_a_random_start(file):
    save_file(timm.create_model("test_resnet").state_dict(), file)
    after = []
    for weights in (str(file), "random"):
        torch.manual_seed(0)
        load_body(Backbone(model="test_resnet", weights=weights), 32)
        after.append(torch.get_rng_state())
    assert torch.equal(*after)


def without(state, part):
    return {name: tensor for name, tensor in state.items() if part not in name}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state: {}, "no weights"),
        (lambda state: {f"encoder.{k}": v for k, v in state.items()}, "are missing"),
        (lambda state: without(state, "layer2.0.conv1"), "1 of the .* missing"),
        (lambda state: without(state, "running_"), "running_mean"),
        (lambda state: state | {"layer1.1.conv1.weight": torch.ones(1)}, "no place for"),
        (lambda state: state | {"bn1.bias": torch.ones(1)}, "size mismatch"),
        (lambda state: state | {"bn1.bias": state["bn1.bias"] / 0}, "NaN"),
        (lambda state: state | {"bn1.weight": state["bn1.weight"].char()}, "quantised"),
    ],
)
def test_a_partial_fit_is_refused(load, file, spoil, cause):
    with pytest.raises(UserError, match=f"{file.name}.*{cause}"):
        load("test_resnet", spoil(timm.create_model("test_resnet").state_dict()))


def test_a_deeper_network_of_the_same_family_is_refused(load):
    deeper = timm.create_model("test_vit", depth=7, img_size=32).state_dict()
    with pytest.raises(UserError, match=r"no place for 'blocks\.6"):
        load("test_vit", deeper)


@pytest.mark.parametrize("content", [[1, 2], torch.ones(2), {"epoch": 3}])
def test_a_file_of_something_else_is_refused(tmp_path, content):
    torch.save(content, tmp_path / "other.pth")
    with pytest.raises(UserError, match=r"other\.pth"):
        load_body(Backbone(model="test_resnet", weights=str(tmp_path / "other.pth")), 32)


@pytest.mark.parametrize(
    "settings",
    [
        ["train.per_backbone.first.weights={}"],
        ["train.backbones=svm:first", "train.per_backbone.first.weights={}"],
        ["compare.recipe.weights={}"],
        ["gate.judge.weights={}"],
        ["gan.discriminator.weights={}"],
    ],
)
def test_a_run_refuses_the_file_before_anything_trains(run, file, settings):
    save_file({"encoder.stem.weight": torch.ones(8, 3, 3, 3)}, file)
    outcome = lesionforge("--out", run, *(f"--set={line.format(file)}" for line in settings))
    assert (outcome.status, file.name in outcome.err, outcome.started) == (2, True, {})
