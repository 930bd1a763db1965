"""What a run asks of its workers, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from lesionforge.pipeline.engine.jobs import Call
from lesionforge.pipeline.settings.config import ComputeSettings
from lesionforge.pipeline.settings.machine import Defaults, defaults

DIED = "A worker process died, most often for lack of memory."


class Workers(ABC):
    queues = False
    """Whether it takes every task that is ready, and decides itself when each one runs."""

    @abstractmethod
    def submit[Result](self, work: Callable[[], Result]) -> Future[Result]:
        """`work` is pickled, so it is a module's function, or a `partial` of one."""

    @abstractmethod
    def side_by_side(self, compute: ComputeSettings, gpus: Sequence[int] = ()) -> int:
        """How many tasks run at once. `gpus` gives the bytes of each."""

    @abstractmethod
    def models_a_machine(self) -> int:
        """Among how many models a machine's cores are shared by default."""

    def defaults(self, device: str) -> Defaults:
        """Those of a worker's machine, which need not be like this one."""
        return self.submit(partial(defaults, device, self.models_a_machine())).result()

    def start(self, call: Call) -> Future[float]:
        """The result is the seconds that the job took."""
        return self.submit(call)

    @abstractmethod
    def sharing(self, run_folder: Path) -> AbstractContextManager[None]:
        """Jobs are started inside this, and none outlives it."""
