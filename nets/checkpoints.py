"""Training state as one flat table of tensors, which safetensors can hold."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from lesionforge.data.errors import UserError
from lesionforge.data.writing import write_atomically
from lesionforge.nets.descriptions import DESCRIPTION

State = dict[str, Tensor]
Part = nn.Module | Optimizer | State

OnStep = Callable[[int, int, Callable[[], State]], None]
"""Called with the work done, the work in all, and a function that gives the state to save."""


class DivergedError(UserError):
    """The loss stopped being a number."""


def ignore_step(done: int, total: int, state: Callable[[], State]) -> None:
    """The `OnStep` of a caller who neither saves nor shows progress."""


def evenly_spaced(steps: int, count: int) -> list[int]:
    """Up to `count` steps at equal distances, of which the last ends the training."""
    return sorted({math.ceil(steps * number / count) for number in range(1, count + 1)})


def pack(parts: Mapping[str, Part]) -> State:
    state: State = {}
    for name, part in parts.items():
        if isinstance(part, Optimizer):
            slots = part.state_dict()["state"].items()
            tensors = {f"{i}.{key}": value for i, slot in slots for key, value in slot.items()}
        else:
            tensors = part.state_dict() if isinstance(part, nn.Module) else part
        state |= {f"{name}/{key}": value for key, value in tensors.items()}
    return state


def restore(parts: Mapping[str, Part], state: State) -> None:
    """Undo `pack`, in place."""
    for name, part in parts.items():
        prefix = f"{name}/"
        tensors = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
        if isinstance(part, Optimizer):
            slots: dict[int, State] = defaultdict(dict)
            parameters = [p for group in part.param_groups for p in group["params"]]
            for key, value in tensors.items():
                index, slot = key.split(".")
                if value.ndim:  # fused optimisers take for granted the weights' own memory layout
                    value = torch.empty_like(parameters[int(index)]).copy_(value)
                slots[int(index)][slot] = value
            part.load_state_dict(part.state_dict() | {"state": slots})
        elif isinstance(part, nn.Module):
            part.load_state_dict(tensors)
        else:
            part.update(tensors)


def copy_of(state: Mapping[str, Tensor]) -> State:
    return {key: value.detach().cpu().contiguous().clone() for key, value in state.items()}


def save_state(state: Mapping[str, Tensor], path: Path, description: str = "") -> None:
    write_atomically(path, safetensors.torch.save(copy_of(state), {DESCRIPTION: description}))


def load_state(path: Path) -> State:
    return safetensors.torch.load(path.read_bytes())
