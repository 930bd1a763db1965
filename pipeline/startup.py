"""Starting and ending a process that imports torch."""

import atexit
import gc


def collect_garbage_seldom() -> None:
    """By default, Python searches torch's million objects many times during the import and exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
