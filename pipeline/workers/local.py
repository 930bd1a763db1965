"""Workers on this machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from pathlib import Path

from lesionforge.pipeline.settings.config import ComputeSettings
from lesionforge.pipeline.settings.machine import MODELS_A_MACHINE, workers_that_fit
from lesionforge.pipeline.workers.interface import DIED, Workers
from lesionforge.pipeline.workers.processes import Processes


class LocalWorkers(Workers):
    """Processes start when they are first needed."""

    def __init__(self) -> None:
        self.processes = Processes()

    def submit[Result](self, work: Callable[[], Result]) -> Future[Result]:
        return self.processes.submit(work)

    def side_by_side(self, compute: ComputeSettings, gpus: Sequence[int] = ()) -> int:
        if gpus and not compute.graphs:
            return compute.workers or len(gpus)
        return compute.workers or workers_that_fit(compute.threads, gpus)

    def models_a_machine(self) -> int:
        return MODELS_A_MACHINE

    @contextmanager
    def sharing(self, run_folder: Path) -> Iterator[None]:
        try:
            yield
        finally:
            self.processes.stop()


@contextmanager
def local_workers() -> Iterator[Workers]:
    workers = LocalWorkers()
    try:
        yield workers
    except BrokenExecutor as error:
        raise ChildProcessError(f"{DIED} --set compute.workers=1 needs less.") from error
    finally:
        workers.processes.stop()
