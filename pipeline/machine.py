"""What this machine offers. torch is imported only for a run's first start."""

import psutil

_BYTES_PER_WORKER = 2_500_000_000


def cores() -> int:
    """Respects a container's CPU quota, which the operating system's own count does not."""
    from joblib import cpu_count

    return int(cpu_count())


def workers_that_fit(threads: int) -> int:
    by_memory = psutil.virtual_memory().total // _BYTES_PER_WORKER
    return max(1, min(cores() // threads, by_memory))


def default_preset() -> str:
    from nets.device import pick_device

    return "full" if pick_device().type == "cuda" else "cpu"


def default_precision(device: str) -> str:
    from nets.device import fastest_precision, pick_device

    return fastest_precision(pick_device(device))
