"""A training step as one CUDA graph, so that the GPU never waits for Python to launch kernels."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from lesionforge.nets.device import Compute

_PLAIN_STEPS = 2  # the first makes the optimiser's state; the second shows what a step does


class Replayed:
    """Calls `step`; or records one call, and replays that on each later call's tensors.

    So `step` must take all that varies from its arguments, torch's random numbers or `set_rate`.
    What a call returns is overwritten by the next.
    """

    def __init__(self, step: Callable[..., Tensor], compute: Compute) -> None:
        self._step, self._plain_steps, self._can_record = step, 0, compute.replays
        self._shapes: list[torch.Size] = []
        self._recording: _Recording | None = None

    def __call__(self, *tensors: Tensor) -> Tensor:
        if not self._can_record:
            return self._step(*tensors)
        if (shapes := [tensor.shape for tensor in tensors]) != self._shapes:
            self._shapes, self._plain_steps, self._recording = shapes, 0, None
        if self._plain_steps < _PLAIN_STEPS:
            result, waited = _watched(self._step, tensors)
            self._plain_steps += 1
            # A graph cannot hold a step that reads a value back to the host.
            self._can_record = not (waited and self._plain_steps == _PLAIN_STEPS)
            return result
        self._recording = self._recording or _Recording(self._step, tensors)
        return self._recording.replay(tensors)

    def release(self) -> None:
        """Frees the graph's memory for other work. The next call records it again."""
        self._recording = None


def rate_group(parameters: list[Any], peak: float, replays: bool) -> dict[str, Any]:
    """An optimiser's group, for `set_rate`. A graph must find the rate on the device."""
    rate = torch.tensor(peak, device=parameters[0].device) if replays else peak
    return {"params": parameters, "peak": peak, "lr": rate}


def set_rate(optimizer: Optimizer, factor: float) -> None:
    """Each group's rate becomes `factor` times its peak."""
    for group in optimizer.param_groups:
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(group["peak"] * factor)
        else:
            group["lr"] = group["peak"] * factor


class _Recording:
    def __init__(self, step: Callable[..., Tensor], tensors: Sequence[Tensor]) -> None:
        self._graph, self._inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in tensors]
        with torch.cuda.graph(self._graph, stream=_own_stream()):
            self._result = step(*self._inputs)

    def replay(self, tensors: Sequence[Tensor]) -> Tensor:
        for recorded, tensor in zip(self._inputs, tensors, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._result


def _watched(step: Callable[..., Tensor], tensors: Sequence[Tensor]) -> tuple[Tensor, bool]:
    """A plain call on the stream that will record, and whether it made the host wait."""
    torch.cuda.synchronize()
    with warnings.catch_warnings(record=True, action="always") as raised:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            with torch.cuda.stream(_own_stream()):
                result = step(*tensors)
        finally:
            torch.cuda.set_sync_debug_mode("default")
            torch.cuda.synchronize()
    return result, any("called a synchronizing" in str(warning.message) for warning in raised)


@cache
def _own_stream() -> torch.cuda.Stream:
    """One a process, because each stream keeps work space of its own."""
    return torch.cuda.Stream()
