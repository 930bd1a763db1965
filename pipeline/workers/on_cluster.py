"""What runs in a Dask worker. It hands each task to a process, as a local run does.

In the worker's own threads, tasks would share torch's random state and could not be stopped.
"""

import multiprocessing
from concurrent.futures import BrokenExecutor, Future, wait
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Reschedule, Worker, get_worker
from distributed.core import Status

from lesionforge.pipeline.workers.fitness import Demands, call_if_fit
from lesionforge.pipeline.workers.processes import Processes

_ATTEMPTS = 3
_SECONDS_BETWEEN_LOOKS = 0.1
_processes = Processes()
_proofs: WeakKeyDictionary[Future[Any], Path | None] = WeakKeyDictionary()


def run(demands: Demands, packed_work: bytes) -> Any:
    worker = get_worker()
    # A daemon may have no children, lest they outlive it. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    work = partial(call_if_fit, demands, worker.address, packed_work)
    for _ in range(_ATTEMPTS):
        _proofs[future := _processes.submit(work)] = demands.proof
        _wait_while_wanted(future, worker)
        if not isinstance(future.exception(), BrokenExecutor) or future not in _proofs:
            break
    return future.result()


def check_sight(demands: Demands, dask_worker: Worker) -> None:
    demands.require_sight(dask_worker.address)


def stop_processes(proof: Path) -> None:
    """Those of one start, and any that are idle: they hold memory, also on a GPU."""
    own = [future for future, known in list(_proofs.items()) if known == proof]
    for future in own:
        del _proofs[future]
    _processes.stop(lambda last: last in own or last.done())


def _wait_while_wanted(future: Future[Any], worker: Worker) -> None:
    """Dask cannot interrupt a task whose run has ended, or that it has given to another worker."""
    task = worker.state.tasks[worker.get_current_task()]
    while not wait([future], _SECONDS_BETWEEN_LOOKS).done:
        if task.state == "cancelled" or worker.status in (Status.closing, Status.closed):
            _processes.stop(lambda last: last is future)
            raise Reschedule
