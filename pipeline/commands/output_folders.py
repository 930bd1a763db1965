"""Folders that a command fills for the user, and names that are safe in them."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.sources.listing import is_clutter
from lesionforge.data.writing import patiently

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def require_free(folder: Path) -> None:
    if folder.is_file() or not all(is_clutter(path.name) for path in folder.glob("*")):
        raise UserError(f"{folder} already holds files. Give a new or empty folder.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A place to write in, whose content appears in `folder` only once it is whole."""
    folder = folder.resolve()
    require_free(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    beside = folder if folder.exists() else folder.parent  # it may be a mount, or the current one
    with tempfile.TemporaryDirectory(prefix=".unfinished.", dir=beside) as scratch:
        (unfinished := Path(scratch, "content")).mkdir()
        yield unfinished
        if folder.exists():
            for path in list(unfinished.iterdir()):
                shutil.move(path, folder)
        else:
            patiently(lambda: unfinished.rename(folder))


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct file name for each, also where letter case does not count."""
    result = {}
    taken: set[str] = set()
    for name in sorted(set(names)):
        plain = re.sub(r"[^\w. -]", "_", name)[:60].strip(". -") or "_"
        safe = plain = f"_{plain}" if _RESERVED_ON_WINDOWS.fullmatch(plain) else plain
        while safe.casefold() in taken:
            safe = f"{plain}~{len(taken)}"
        taken.add(safe.casefold())
        result[name] = safe
    return result
