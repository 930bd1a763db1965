"""Files that are whole or absent, whenever a writer stops."""

import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PATIENCE_SECONDS = 5.0
_SECONDS_BETWEEN_TRIES = 0.01


@contextmanager
def replacing(path: Path, patience_seconds: float = _PATIENCE_SECONDS) -> Iterator[Path]:
    """A hidden file to write, which then takes the place of `path`."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout
        yield path
        return
    target = path.resolve() if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f".unfinished.{target.name}")
    try:
        yield unfinished
        with suppress(OSError):  # there may be no earlier file, or no modes on this disk
            shutil.copymode(target, unfinished)
        patiently(lambda: unfinished.replace(target), patience_seconds)
    except BaseException:
        with suppress(OSError):
            unfinished.unlink()
        raise


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(content.encode() if isinstance(content, str) else content)


def patiently(change: Callable[[], object], seconds: float = _PATIENCE_SECONDS) -> None:
    """Windows refuses to replace, rename or delete a file for as long as anyone reads it."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            change()
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(_SECONDS_BETWEEN_TRIES)


def spare_name(path: Path) -> Path:
    """A free name beside `path`, for a version of it that holds someone's work."""
    spares = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
    return next(spare for spare in spares if not spare.exists())


def set_aside(path: Path) -> None:
    patiently(lambda: path.rename(spare_name(path)))
