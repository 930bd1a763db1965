"""Starting and ending a process that imports torch."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn


def collect_garbage_seldom() -> None:
    """By default, Python searches torch's million objects many times during the import."""
    gc.set_threshold(100_000)


def run_as_process(main: Callable[[], int]) -> NoReturn:
    """Exits with `main`'s status, without the second that taking those objects apart would cost."""
    status: int | None = None

    @atexit.register  # before any library's clean-up is, so it is called after them
    def leave() -> None:
        if status is not None:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(status)

    status = main()
    sys.exit(status)


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """For an import inside a user's program, whose own settings must stay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
