"""Processes that never outlive the one that started them."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection

import loky.backend


class ChildProcesses(ProcessPoolExecutor):
    def __init__(self, count: int, set_up: Callable[[], object]) -> None:
        # Unlike multiprocessing's, loky's processes do not run the caller's script again.
        context = loky.backend.get_context("loky")
        far_end, self._lifeline = context.Pipe(duplex=False)
        super().__init__(count, context, _start, (set_up, far_end))

    def stop(self) -> None:
        """Ends them in the middle of their work, and waits until they are gone."""
        self._lifeline.close()
        self.shutdown()


def _start(set_up: Callable[[], object], lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_when_cut() -> None:
        # Also if the parent is killed: an orphan would write in a folder that is claimed again.
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    threading.Thread(target=exit_when_cut, daemon=True).start()
    set_up()
