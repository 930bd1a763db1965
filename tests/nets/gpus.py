"""NVIDIA cards that torch seems to have."""

from types import SimpleNamespace

import torch


def mock_gpus(monkeypatch, gigabytes, capability=(9, 0), built_for=("sm_75", "sm_80", "sm_90")):
    answers = {
        "is_available": lambda: bool(gigabytes),
        "device_count": lambda: len(gigabytes),
        "get_arch_list": lambda: list(built_for),
        "get_device_capability": lambda number=0: capability,
        "get_device_name": lambda number: "Mocked Card",
        "get_device_properties": lambda n: SimpleNamespace(total_memory=gigabytes[n] * 10**9),
        "is_bf16_supported": lambda **_: capability >= (8, 0),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, answer)
