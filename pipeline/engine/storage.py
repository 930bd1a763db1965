"""Small files that are whole or absent, and digests that are remembered."""

import hashlib
import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lesionforge.data.sources.listing import list_files
from lesionforge.data.writing import write_atomically


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=1, allow_nan=False))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_notes(path: Path) -> dict[str, Any]:
    """For bookkeeping that can be rebuilt: a missing or damaged file is an empty one."""
    try:
        notes = read_json(path)
    except OSError, ValueError:
        return {}
    return notes if isinstance(notes, dict) else {}


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


class Digests:
    """Content digests, recomputed when a file's size or either of its times has changed."""

    def __init__(self, memory: Path) -> None:
        self._memory = memory
        self._known = read_notes(memory)
        self._changed = False

    def of(self, file: Path) -> str:
        return self.of_files([str(file)])[0]

    def of_folder(self, folder: Path) -> dict[str, str]:
        """Each data file's digest, by its name."""
        files = list_files(folder)
        return dict(zip(files, self.of_files(files.values()), strict=True))

    def of_files(self, paths: Iterable[str]) -> list[str]:
        stamps = [(path, _stamp(path)) for path in paths]
        stale = {path: stamp for path, stamp in stamps if self._known.get(path, [0])[0] != stamp}
        if stale:
            with ThreadPoolExecutor(4) as pool:
                for path, digest in zip(stale, pool.map(file_digest, stale), strict=True):
                    self._known[path] = [stale[path], digest]
            self._changed = True
        return [self._known[path][1] for path, _ in stamps]

    def save(self) -> None:
        if self._changed:
            write_atomically(self._memory, json.dumps(self._known))
            self._changed = False


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return "absent"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def file_digest(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError:
        return "unreadable"
