"""Starting and ending a process that imports torch."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_garbage_seldom() -> None:
    """By default, Python searches torch's million objects many times during the import and exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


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
