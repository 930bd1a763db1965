"""Workers on a Dask cluster, as the run sees them."""

import logging
import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from distributed import Future as DaskFuture
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError, get_address_host

from lesionforge.data.errors import UserError
from lesionforge.pipeline.engine.jobs import Call
from lesionforge.pipeline.settings.config import ComputeSettings
from lesionforge.pipeline.settings.machine import cores
from lesionforge.pipeline.workers import on_cluster
from lesionforge.pipeline.workers.fitness import Demands, code_digest
from lesionforge.pipeline.workers.interface import DIED, Workers

_SECONDS_TO_CONNECT = 10
_PROOF = ".start-"


class ClusterWorkers(Workers):
    queues = True

    def __init__(self, client: Client) -> None:
        self._client = client
        self._proof: Path | None = None
        self._unfinished: set[DaskFuture[Any]] = set()

    def submit[Result](self, work: Callable[[], Result]) -> Future[Result]:
        return self._submit(Demands(code_digest(), self._proof), work)

    def start(self, call: Call) -> Future[float]:
        return self._submit(Demands(code_digest(), self._proof, call.reads), call)

    def side_by_side(self, compute: ComputeSettings, gpus: Sequence[int] = ()) -> int:
        return max(1, self._threads_by_host().total())

    def models_a_machine(self) -> int:
        self.submit(cores).result()  # waits for a worker
        return max(self._threads_by_host().values(), default=1)

    @contextmanager
    def sharing(self, run_folder: Path) -> Iterator[None]:
        # A new name at each start, so that an old copy at the same path does not pass for it.
        for left in run_folder.glob(f"{_PROOF}*"):
            left.unlink()
        self._proof = run_folder / f"{_PROOF}{uuid.uuid4().hex}"
        self._proof.touch()
        try:
            self._client.run(on_cluster.check_sight, Demands(code_digest(), self._proof))
            yield
        finally:
            # Without a scheduler, the workers end their tasks themselves.
            with suppress(OSError, ClosedClientError):
                self._client.cancel(list(self._unfinished))
                self._client.run(on_cluster.stop_processes, self._proof, on_error="ignore")
            self._proof.unlink(missing_ok=True)
            self._proof = None

    def _submit[Result](self, demands: Demands, work: Callable[[], Result]) -> Future[Result]:
        # Packed, so that a worker with other code can say so before it has to make sense of it.
        packed = partial(on_cluster.run, demands, pickle.dumps(work))
        outcome: Future[Any] = Future()

        def pass_on(task: DaskFuture[Any]) -> None:
            try:
                tell = partial(outcome.set_result, task.result())
            except Exception as error:
                tell = partial(outcome.set_exception, error)
            # While it is held, Dask would run a finished task again if its worker died.
            self._unfinished.discard(task)
            task.release()
            tell()

        task = self._client.submit(packed, key=f"lesionforge-{uuid.uuid4().hex}")
        self._unfinished.add(task)
        task.add_done_callback(pass_on)
        return outcome

    def _threads_by_host(self) -> Counter[str]:
        threads: Counter[str] = Counter()
        for address, count in self._client.nthreads().items():
            threads[get_address_host(address)] += count
        return threads


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs what it raises
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"No Dask scheduler answers at '{address}' ({error}). "
            "Give the address that it printed, such as tcp://HOST:8786."
        ) from error
    with client:
        _require_installed(client)
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}.", flush=True)
        try:
            yield ClusterWorkers(client)
        except (BrokenExecutor, KilledWorker) as error:
            raise ChildProcessError(f"{DIED} Give the workers more, or fewer threads.") from error
        except (CancelledError, CommClosedError, ClosedClientError) as error:
            raise ConnectionError(f"The scheduler at {address} no longer answers.") from error
        except ImportError:
            _require_installed(client)  # on a worker that joined later
            raise


def _require_installed(client: Client) -> None:
    """The scheduler too: it unpacks every task."""

    def is_installed() -> bool:  # a local function travels by value
        return find_spec("lesionforge") is not None

    found = {"the scheduler": client.run_on_scheduler(is_installed), **client.run(is_installed)}
    if lacking := [name for name, installed in found.items() if not installed]:
        raise UserError(
            f"lesionforge is not installed on {', '.join(lacking)}. "
            "Start the scheduler and the workers from the environment of this command."
        )
