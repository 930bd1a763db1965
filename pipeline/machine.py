"""What this machine offers. torch is imported only for a run's first start."""

from pathlib import Path

import psutil

_BYTES_PER_WORKER = 2_500_000_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def cores() -> int:
    """Respects a container's CPU quota, which the operating system's own count does not."""
    from joblib import cpu_count

    return int(cpu_count())


def workers_that_fit(threads: int) -> int:
    memory = psutil.virtual_memory().total
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        memory = min(memory, int(limit))
    return max(1, min(cores() // threads, memory // _BYTES_PER_WORKER))


def default_preset() -> str:
    from nets.device import pick_device

    return "full" if pick_device().type == "cuda" else "cpu"


def default_precision(device: str) -> str:
    from nets.device import fastest_precision, pick_device

    return fastest_precision(pick_device(device))
