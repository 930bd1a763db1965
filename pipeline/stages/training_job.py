"""What a job that runs a network needs: a device, and checkpoints to resume from."""

import gc
import time
from collections.abc import Callable

import torch
from safetensors import SafetensorError

from lesionforge.nets.checkpoints import State, load_state, save_state
from lesionforge.nets.device import Compute, pick_device, tune_process
from lesionforge.nets.settings import Precision
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.stages.live_curves import Curves, member_curves
from lesionforge.pipeline.workers import processes

SECONDS_BETWEEN_SAVES = 30.0
_SECONDS_BETWEEN_CURVES = 5.0


def own_compute(
    wanted_device: str, precision: Precision, threads: int, graphs: bool = False
) -> Compute:
    """Sets this worker up. Where there are several GPUs, each worker takes the next."""
    tune_process(threads)
    if (device := pick_device(wanted_device)).type == "cuda":
        torch.cuda.set_device(processes.own_number % torch.cuda.device_count())
        torch.backends.cudnn.allow_tf32 = precision != "float32"  # as when a model predicts
        gc.collect()  # the last task's model, whose memory the card's other workers may need
        torch.cuda.empty_cache()
    return Compute(device, precision, graphs)


class Checkpoints:
    """An `OnStep` that shows progress and saves twice a minute. It also counts training time."""

    def __init__(self, job: Job, curves: Callable[[State], Curves] = member_curves) -> None:
        self._curves, self._curves_at = curves, time.monotonic()
        self._job, self._file = job, job.folder / "checkpoint.safetensors"
        try:
            self.saved: State = load_state(self._file)
        except OSError, SafetensorError:
            self.saved = {}
        self._saved_at = time.monotonic()
        self._started = self._saved_at - float(self.saved.pop("seconds", 0))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def __call__(self, done: int, total: int, state: Callable[[], State]) -> None:
        self._job.progress(done, total)
        if done == total or time.monotonic() - self._curves_at >= _SECONDS_BETWEEN_CURVES:
            self._curves_at = time.monotonic()
            self._job.show_curves(self._curves(state()))
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            save_state(state() | {"seconds": torch.tensor(self.seconds)}, self._file)
            self._saved_at = time.monotonic()
