"""Worker processes, and what runs inside them."""

import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from pipeline.tasks import Job


@contextmanager
def start_workers(count: int) -> Iterator[Executor]:
    """Processes start when they are first needed. An error or Ctrl-C ends them at once."""
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(count, context, initializer=_follow_parent) as executor:
        try:
            yield executor
        finally:  # also when idle: an orderly exit from torch takes over a second
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()


def execute(function: str, job: Job, settings: Mapping[str, Any]) -> None:
    from threadpoolctl import threadpool_limits

    module, name = function.split(":")
    work = getattr(importlib.import_module(f"pipeline.{module}"), name)
    job.out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(job.threads):
        work(job, **settings)


def _follow_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")

    def exit_with_parent() -> None:
        # An orphan would go on writing in a folder that the next start has claimed.
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
