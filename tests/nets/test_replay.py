"""Whether a step can be replayed, checked without a GPU.

A tape of torch's operations stands in for the graph. Like one, it holds tensors by their memory and
every Python number as it was when recorded. It says nothing about CUDA itself.
"""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from lesionforge.nets import replay
from lesionforge.nets.device import Compute
from tests.ensemble import test_finetune as members
from tests.gan import test_training as gans
from tests.support import Interrupt, stop_at


class Tape(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self._operations, self._ran_while_recording = [], True

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        assert operation is not torch.ops.aten._local_scalar_dense.default, "it reads a value back"
        result = operation(*arguments, **options or {})
        self._operations.append((operation, arguments, options or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        Tape.replays += 1
        if self._ran_while_recording:
            self._ran_while_recording = False
            return
        for operation, arguments, options, recorded in self._operations:
            result = operation(*arguments, **options)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@pytest.fixture
def start_replaying(monkeypatch):
    def start():
        monkeypatch.setattr(Tape, "replays", 0)
        monkeypatch.setattr(Compute, "replays", True)
        monkeypatch.setattr(replay, "_own_stream", lambda: None)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", Tape)
        monkeypatch.setattr(torch.cuda, "graph", lambda tape, stream: tape)
        monkeypatch.setattr(torch.cuda, "stream", nullcontext)
        for name in ("synchronize", "set_sync_debug_mode"):
            monkeypatch.setattr(torch.cuda, name, lambda *_: None)

    return start


@pytest.mark.parametrize(
    ("model", "optimizer"), [("test_resnet", "adamw"), ("test_convnext", "sgd")]
)
def test_a_replayed_member_is_the_plainly_trained_one(start_replaying, model, optimizer):
    changes = {"steps": 24, "start_size": 32, "size": 48, "mixup": 0.5, "drop_path": 0.2}
    recipe = members.recipe(model=model, optimizer=optimizer, **changes)
    plain, curve = members.train(recipe)
    start_replaying()
    replayed, replayed_curve = members.train(recipe)
    assert Tape.replays == 20  # all but two steps at each size
    torch.testing.assert_close(replayed.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)
    assert replayed_curve.to_numpy() == pytest.approx(curve.to_numpy(), abs=1e-3)


def test_a_resumed_member_is_replayed_to_the_same_end(start_replaying):
    start_replaying()
    recipe, saved = members.recipe(steps=12), {}
    with pytest.raises(Interrupt):
        members.train(recipe, on_step=stop_at(5, saved))
    resumed, unbroken = members.train(recipe, saved=saved)[0], members.train(recipe)[0]
    assert members.changed(resumed, unbroken) == set()
    assert Tape.replays == 3 + 5 + 10


def test_a_replayed_gan_is_the_plainly_trained_one(start_replaying):
    plain = gans.train(np.std).sheets
    start_replaying()
    replayed = gans.train(np.std).sheets
    assert Tape.replays == 4
    assert np.abs(replayed.astype(int) - plain).max() <= 1
