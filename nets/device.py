"""Where and in which precision networks run."""

import ctypes
import platform
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lesionforge.data.errors import UserError
from lesionforge.nets.settings import Precision

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Compute:
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    precision: Precision = "float32"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16")

    def compiled(self, network: nn.Module) -> Callable[[Tensor], Tensor]:
        """Shares the weights of `network`. Call it once a step: CUDA graphs reuse their memory."""
        torch.compiler.reset()  # a worker trains many models, and would reach the recompile limit
        mode = "reduce-overhead" if self.device.type == "cuda" else "default"
        forward = torch.compile(network, mode=mode, dynamic=False)

        def step(images: Tensor) -> Tensor:
            torch.compiler.cudagraph_mark_step_begin()
            return forward(images)

        return step


def pick_device(wanted: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return torch.device(next(name for name, found in present.items() if found))
    if not present[wanted]:
        raise UserError(f"This machine has no {wanted} device. Use --set compute.device=auto.")
    return torch.device(wanted)


def count_gpus(device: torch.device) -> int:
    return torch.cuda.device_count() if device.type == "cuda" else int(device.type != "cpu")


def fastest_precision(device: torch.device) -> Precision:
    """bfloat16 only where the hardware has it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def tune_process(threads: int) -> None:
    """Set this process up for training."""
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    if platform.libc_ver()[0] == "glibc":
        # glibc would return every large tensor to the kernel and fault it in again each step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
