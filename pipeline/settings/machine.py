"""What a machine offers. torch is imported only for a run's first start."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

MODELS_A_MACHINE = 4
_MOST_THREADS = 8
_BYTES_PER_WORKER = 2_500_000_000
_GPU_BYTES_PER_WORKER = 18_000_000_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Defaults:
    """What suits a machine, for the settings that a user leaves open."""

    preset: str
    precision: str
    threads: int


def cores() -> int:
    """Respects a container's CPU quota, which the operating system's own count does not."""
    from loky import cpu_count

    return int(cpu_count())


def workers_that_fit(threads: int, gpus: Sequence[int] = ()) -> int:
    """On a large card, some models train while others load their images or are stored."""
    memory = psutil.virtual_memory().total
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    on_host = max(1, min(cores() // threads, memory // _BYTES_PER_WORKER))
    if not gpus:
        return on_host
    on_each_gpu = min(min(gpus) // _GPU_BYTES_PER_WORKER, on_host // len(gpus))
    return len(gpus) * max(1, on_each_gpu)


def defaults(wanted_device: str, models: int = MODELS_A_MACHINE) -> Defaults:
    """`models` is how many share the machine's cores."""
    from lesionforge.nets.device import fastest_precision, pick_device

    device = pick_device(wanted_device)
    threads = min(_MOST_THREADS, max(1, cores() // models))
    return Defaults("full" if device.type == "cuda" else "cpu", fastest_precision(device), threads)
