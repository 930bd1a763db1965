"""A run's folder: who may write in it, its settings, and the files at its top."""

import itertools
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from data.errors import UserError, examples
from data.listing import is_clutter
from pipeline.config import Config
from pipeline.resolve import Table, read_toml
from pipeline.storage import Digests, read_notes, write_atomically, write_json

FORMAT_VERSION = 1
_MARKER = "lesionforge.json"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def decisions(self) -> Path:
        return self.path / "decisions"

    @property
    def drawn(self) -> Path:
        return self.path / "drawn"

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    @property
    def quoted(self) -> str:
        """For a command that the user may paste."""
        return shlex.quote(self.path.as_posix())

    def saved_settings(self) -> Table | None:
        """`None` for a folder that is free for a new run. Refuses any other that is not a run."""
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. A run needs a folder.")
        if not (self.path / _MARKER).exists():
            others = sorted(p.name for p in self.path.glob("*") if not is_clutter(p.name))
            if others:
                raise UserError(
                    f"{self.path} is not a lesionforge run: it holds {examples(others)}. "
                    "Give a run's folder, or a new or empty one."
                )
            return None
        if read_notes(self.path / _MARKER).get("format", FORMAT_VERSION) > FORMAT_VERSION:
            raise UserError(f"{self.path} was made by a newer lesionforge. Upgrade to open it.")
        return read_toml(self.config_file) if self.config_file.exists() else None

    def settings_text(self) -> bytes | None:
        return self.config_file.read_bytes() if self.config_file.exists() else None

    def save_settings(self, config: Config) -> None:
        self.restore_settings(tomli_w.dumps(config.model_dump(mode="json")).encode())

    def restore_settings(self, text: bytes | None) -> None:
        if text is None:
            self.config_file.unlink()
        elif text != self.settings_text():
            write_atomically(self.config_file, text)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another lesionforge is working in {self.path}. Wait for it, or use another --out."
            ) from None
        with lock:
            if not (self.path / _MARKER).exists():
                write_json(self.path / _MARKER, {"format": FORMAT_VERSION})
            self.decisions.mkdir(exist_ok=True)
            yield


class Publisher:
    """Copies results to the top of a run. A copy that someone has edited is set aside, not lost."""

    def __init__(self, run: RunFolder, digests: Digests) -> None:
        self._top, self._digests = run.path, digests
        self._record = run.cache / "published.json"
        self._published = read_notes(self._record)

    def publish(self, folder: Path) -> list[str]:
        """Returns the names of the files in `folder`."""
        names = []
        for source in sorted(folder.rglob("[!.]*.*")):
            name = source.relative_to(folder).as_posix()
            target = self._top / name
            wanted, found = self._digests.of_files([str(source), str(target)])
            if wanted != found:
                self._withdraw(name)
                unfinished = target.with_name(f".{target.name}.tmp")
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, unfinished)
                unfinished.replace(target)
            if self._published.get(name) != wanted:
                self._published[name] = wanted
                write_json(self._record, self._published)
            names.append(name)
        return names

    def keep_only(self, names: Iterable[str]) -> None:
        """Take down results of other settings. The cache still has them."""
        for name in set(self._published) - set(names):
            self._withdraw(name)
            del self._published[name]
            write_json(self._record, self._published)

    def _withdraw(self, name: str) -> None:
        target = self._top / name
        if target.exists() and self._digests.of(target) != self._published.get(name):
            spares = (target.with_stem(f"{target.stem}.edited-{n}") for n in itertools.count(1))
            target.rename(next(spare for spare in spares if not spare.exists()))
        target.unlink(missing_ok=True)
