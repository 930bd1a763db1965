"""Worker processes, and what runs inside them."""

import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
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
        except BrokenExecutor as error:
            raise ChildProcessError(
                "A worker process died, most often for lack of memory. "
                "--set compute.workers=1 needs less."
            ) from error
        finally:  # also when idle: an orderly exit from torch takes over a second
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()


def execute(function: str, job: Job, settings: Mapping[str, Any]) -> None:
    from threadpoolctl import threadpool_limits

    work = _load(function)  # first, because only libraries that are loaded can be limited
    job.out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(job.threads):
        work(job, **settings)


def call(function: str, *arguments: Any) -> Any:
    """By name, so that only the worker imports what the function needs."""
    return _load(function)(*arguments)


def _load(function: str) -> Any:
    module, name = function.split(":")
    return getattr(importlib.import_module(f"pipeline.{module}"), name)


def _follow_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")

    def exit_with_parent() -> None:
        # An orphan would go on writing in a folder that the next start has claimed.
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
