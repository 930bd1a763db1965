import shutil

import pytest
import torch

from lesionforge.data.errors import UserError
from lesionforge.nets.device import fastest_precision, is_out_of_memory, pick_device, why_no_cuda
from tests.nets.gpus import mock_gpus


def test_mps_is_used_only_when_asked_for(monkeypatch):
    mock_gpus(monkeypatch, [])
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    assert [pick_device(wanted).type for wanted in ("auto", "mps")] == ["cpu", "mps"]


@pytest.mark.parametrize(
    ("capability", "built_for", "device"),
    [
        ((6, 0), ["sm_75", "sm_90", "compute_120"], "cpu"),
        ((7, 0), ["sm_75", "sm_90"], "cpu"),
        ((7, 5), ["sm_75", "sm_90"], "cuda"),
        ((8, 9), ["sm_86", "sm_90a"], "cuda"),
        ((12, 0), ["sm_86", "sm_90"], "cpu"),
        ((12, 0), ["sm_86", "compute_90"], "cuda"),
        ((12, 1), ["sm_120"], "cuda"),
        ((9, 4), ["gfx942"], "cuda"),
    ],
)
def test_a_gpu_is_chosen_only_if_torch_has_kernels_for_it(
    monkeypatch, capability, built_for, device
):
    mock_gpus(monkeypatch, [16], capability, built_for)
    assert pick_device().type == device
    assert ("no kernels for the Mocked Card" in why_no_cuda()) == (device == "cpu")


def test_asking_for_a_gpu_without_kernels_names_the_cause(monkeypatch):
    mock_gpus(monkeypatch, [16], (6, 0))
    with pytest.raises(UserError, match=r"no kernels.*pytorch\.org"):
        pick_device("cuda")


@pytest.mark.parametrize(
    ("capability", "precision"), [((6, 1), "float32"), ((7, 5), "float16"), ((8, 0), "bfloat16")]
)
def test_each_card_gets_its_fastest_precision(monkeypatch, capability, precision):
    mock_gpus(monkeypatch, [16], capability)
    assert fastest_precision(torch.device("cuda")) == precision


@pytest.mark.parametrize("driver", [None, "/usr/bin/nvidia-smi"])
def test_a_torch_for_the_cpu_gets_a_hint_only_beside_a_gpu(monkeypatch, driver):
    mock_gpus(monkeypatch, [])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(shutil, "which", lambda _: driver)
    assert ("built for the CPU alone" in why_no_cuda()) == bool(driver)


def test_lack_of_memory_is_recognised_on_cuda_and_on_mps():
    errors = torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory"), RuntimeError("no")
    assert list(map(is_out_of_memory, errors)) == [True, True, False]
