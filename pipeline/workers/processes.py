"""Processes that run one call each at a time, and that can be ended in the middle of it."""

import itertools
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import loky.backend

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
        # Unlike multiprocessing's, loky's processes do not run the caller's script again.
        context = loky.backend.get_context("loky")
        far_end, self._lifeline = context.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(1, context, _set_up, (number, far_end))

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        self.last = self._pool.submit(work)
        return self.last

    def stop(self) -> None:
        self._lifeline.close()
        self._pool.shutdown()


def _set_up(number: int, lifeline: Connection) -> None:
    global own_number
    own_number = number
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    startup.collect_garbage_seldom()

    def exit_when_cut() -> None:
        # Also if the parent is killed: an orphan would write in a folder that is claimed again.
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    threading.Thread(target=exit_when_cut, daemon=True).start()
