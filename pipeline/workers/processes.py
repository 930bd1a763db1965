"""Processes that run one call each at a time, and that can be ended in the middle of it."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from typing import Any

from lesionforge.data.child_processes import ChildProcesses
from lesionforge.pipeline.engine import startup

own_number = 0
"""Inside such a process: its place among those of its machine, which decides its GPU."""


class Processes:
    """A call gets the lowest free number, so that calls at one time never share a GPU."""

    def __init__(self) -> None:
        self._processes: dict[int, _Process] = {}
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        with self._lock:
            busy = {n for n, process in self._processes.items() if not process.last.done()}
            number = next(n for n in itertools.count() if n not in busy)
            try:
                return self._processes[number].submit(work)
            except KeyError, BrokenExecutor:
                future = (process := _Process(number)).submit(work)
                self._processes[number] = process
                return future

    def stop(self, wanted: Callable[[Future[Any]], bool] = lambda last: True) -> None:
        """Ends the processes whose last call is `wanted`, and waits until they are gone."""
        with self._lock:
            for number in [n for n, process in self._processes.items() if wanted(process.last)]:
                self._processes.pop(number).stop()


class _Process:
    last: Future[Any]

    def __init__(self, number: int) -> None:
        self._pool = ChildProcesses(1, partial(_set_up, number))

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        self.last = self._pool.submit(work)
        return self.last

    def stop(self) -> None:
        self._pool.stop()


def _set_up(number: int) -> None:
    global own_number
    own_number = number
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    startup.collect_garbage_seldom()
