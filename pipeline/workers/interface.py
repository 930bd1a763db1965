"""What a run asks of its workers, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from data.errors import UserError
from pipeline.config import ComputeSettings
from pipeline.machine import Defaults
from pipeline.tasks import Job

DIED = "A worker process died, most often for lack of memory."


class UnfitWorkerError(UserError):
    """The fault is the worker's, so the task keeps its checkpoint."""


class Workers(ABC):
    """Functions go by name, as `module:function` under `pipeline`: only workers import them."""

    queues = False
    """Whether it takes every task that is ready, and decides itself when each one runs."""

    @abstractmethod
    def submit(self, function: str, *arguments: Any) -> Future[Any]: ...

    @abstractmethod
    def side_by_side(self, compute: ComputeSettings, gpus: int = 0) -> int:
        """How many tasks run at once."""

    @abstractmethod
    def models_a_machine(self) -> int:
        """Among how many models a machine's cores are shared by default."""

    def ask(self, function: str, *arguments: Any) -> Any:
        return self.submit(function, *arguments).result()

    def defaults(self, device: str) -> Defaults:
        """Those of a worker's machine, which need not be like this one."""
        return self.ask("machine:defaults", device, self.models_a_machine())

    def start(self, function: str, job: Job, settings: Mapping[str, Any]) -> Future[float]:
        """The result is the seconds that the job took."""
        return self.submit("workers.calls:execute", function, job, settings)

    @abstractmethod
    def sharing(self, run_folder: Path) -> AbstractContextManager[None]:
        """Jobs are started inside this, and none outlives it."""
