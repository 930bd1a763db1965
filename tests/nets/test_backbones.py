import copy

import pytest
import timm
import torch
from safetensors.torch import save_file

from lesionforge.data.errors import UserError
from lesionforge.nets.backbones import load_body
from lesionforge.nets.settings import Backbone
from lesionforge.nets.speedups import folded, is_depthwise, speed_up_cpu_backward


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def random_body(model):
    torch.manual_seed(0)
    body = load_body(Backbone(model=model, weights="random"), 48)
    body.train()(torch.rand(8, 3, 48, 48))  # so that batch norm has statistics to fold
    return body.eval()


@pytest.mark.parametrize("suffix", ["safetensors", "pth"])
def test_weights_load_from_a_local_file(tmp_path, suffix):
    source = timm.create_model("test_resnet").state_dict()
    {"safetensors": save_file, "pth": torch.save}[suffix](source, tmp_path / f"w.{suffix}")
    body = load_body(Backbone(model="test_resnet", weights=str(tmp_path / f"w.{suffix}")), 32)
    assert all(torch.equal(v, source[k]) for k, v in body.network.state_dict().items())


def test_weights_of_another_network_are_an_error_and_not_a_random_start(tmp_path):
    save_file(timm.create_model("test_efficientnet").state_dict(), tmp_path / "w.safetensors")
    with pytest.raises(UserError, match="Could not load the weights"):
        load_body(Backbone(model="test_resnet", weights=str(tmp_path / "w.safetensors")), 32)


def test_a_weights_file_cannot_run_code(tmp_path):
    torch.save({"conv1.weight": Payload(tmp_path / "ran")}, tmp_path / "w.pth")
    with pytest.raises(UserError, match="Could not load the weights"):
        load_body(Backbone(model="test_resnet", weights=str(tmp_path / "w.pth")), 32)
    assert not (tmp_path / "ran").exists()


def test_a_misspelt_backbone_gets_the_nearest_name():
    with pytest.raises(UserError, match="Did you mean 'resnet50'"):
        load_body(Backbone(model="resnt50"), 32)


def test_each_backbone_brings_its_own_normalisation():
    assert random_body("mobilenetv1").mean.flatten().tolist() == [0.5] * 3
    assert random_body("mobilenetv2").mean.flatten().tolist() == pytest.approx(
        [0.485, 0.456, 0.406]
    )


@pytest.mark.parametrize("model", ["test_resnet", "test_efficientnet"])
def test_folding_removes_batch_norm_and_keeps_the_output(model):
    body, images = random_body(model), torch.rand(2, 3, 48, 48)
    fast = folded(body, 48)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in fast.modules())
    torch.testing.assert_close(fast(images), body(images), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("size", [48, 50])
@pytest.mark.parametrize("model", ["mobilenetv3_small", "test_convnext"])
def test_the_quick_depthwise_gradient_is_the_true_one(model, size):
    plain = random_body(model).double()
    for module in filter(is_depthwise, plain.modules()):
        module.requires_grad_(False)
    quick = copy.deepcopy(plain)
    speed_up_cpu_backward(quick)
    assert {type(m) for m in quick.modules()} != {type(m) for m in plain.modules()}
    images = torch.rand(2, 3, size, size, dtype=torch.double, requires_grad=True)
    first, second = (
        torch.autograd.grad(net(images).square().sum(), images)[0] for net in (plain, quick)
    )
    assert (first - second).norm() < 1e-9 * first.norm()
