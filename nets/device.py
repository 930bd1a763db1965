"""Where and in which precision networks run."""

import ctypes
import os
import platform
import re
import shutil
from dataclasses import dataclass

import torch

from lesionforge.data.errors import UserError
from lesionforge.nets.settings import Precision

_CHOOSE_AUTO = "Use --device auto to predict, or --set compute.device=auto for a run."
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Compute:
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    precision: Precision = "float32"
    graphs: bool = False

    @property
    def replays(self) -> bool:
        """Whether training steps are replayed as CUDA graphs."""
        return self.graphs and self.device.type == "cuda"

    def autocast(self) -> torch.autocast:
        half = torch.float16 if self.precision == "float16" else torch.bfloat16
        return torch.autocast(self.device.type, half, self.precision != "float32")


def pick_device(wanted: str = "auto") -> torch.device:
    """MPS must be asked for."""
    if wanted == "mps" and not torch.mps.is_available():
        raise UserError(f"This machine has no mps device. {_CHOOSE_AUTO}")
    if wanted in ("cpu", "mps"):
        return torch.device(wanted)
    if torch.cuda.is_available() and not why_no_cuda():
        return torch.device("cuda")
    if wanted == "auto":
        return torch.device("cpu")
    cause = why_no_cuda() or "This machine has no cuda device."
    raise UserError(f"{cause} {_CHOOSE_AUTO}")


def why_no_cuda() -> str:
    """Why an NVIDIA GPU goes unused. Empty if there is none, or if it can be used."""
    advice = "Install a build that fits it, from https://pytorch.org/get-started."
    if not torch.cuda.is_available():
        if not shutil.which("nvidia-smi") or "CUDA_VISIBLE_DEVICES" in os.environ:
            return ""
        cause = "cannot use its driver" if torch.version.cuda else "was built for the CPU alone"
        return f"This machine has NVIDIA's driver, but this torch {cause}. {advice}"
    for number in range(torch.cuda.device_count()):
        if not _has_kernels_for(torch.cuda.get_device_capability(number)):
            return (
                f"This torch has no kernels for the {torch.cuda.get_device_name(number)}. {advice}"
            )
    return ""


def _has_kernels_for(capability: tuple[int, int]) -> bool:
    """Machine code runs on later cards of its generation, and PTX on every later card."""
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not builds or any(  # AMD's builds have other names
        (int(major), int(minor)) <= capability
        and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in builds
    )


def gpu_memories(device: torch.device) -> list[int]:
    """The bytes of each GPU that work on `device` can use."""
    if device.type != "cuda":
        return [] if device.type == "cpu" else [0]  # MPS shares the machine's memory
    numbers = range(torch.cuda.device_count())
    return [torch.cuda.get_device_properties(number).total_memory for number in numbers]


def fastest_precision(device: torch.device) -> Precision:
    """Half precision only where the hardware has it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return "bfloat16"
        return "float16" if torch.cuda.get_device_capability() >= (7, 0) else "float32"
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS raises a plain `RuntimeError`."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


def tune_process(threads: int) -> None:
    """Set this process up for training."""
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    if platform.libc_ver()[0] == "glibc":
        # glibc would return every large tensor to the kernel and fault it in again each step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
