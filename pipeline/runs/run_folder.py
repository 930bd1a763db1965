"""A run's folder: who may write in it, and its settings."""

import shlex
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from lesionforge.data.errors import UserError, examples
from lesionforge.data.sources.listing import is_clutter
from lesionforge.data.writing import spare_name, write_atomically
from lesionforge.pipeline.engine.storage import read_notes, write_json
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.layers import Table, read_toml

FORMAT_VERSION = 2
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
    def inputs(self) -> Path:
        return self.path / "inputs"

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    @property
    def progress_page(self) -> Path:
        return self.path / "progress.html"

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

    @property
    def lacks_its_data(self) -> bool:
        """Whether a start on real data has failed here, and left no settings to continue with."""
        return (self.path / _MARKER).exists() and not (
            self.config_file.exists() or self.drawn.exists()
        )

    def settings_text(self) -> bytes | None:
        return self.config_file.read_bytes() if self.config_file.exists() else None

    def save_settings(self, config: Config) -> None:
        """A file that holds someone's comments or layout is kept beside the new one."""
        text = tomli_w.dumps(config.model_dump(mode="json"))
        if (earlier := self.settings_text()) is not None:
            as_written = tomli_w.dumps(tomllib.loads(earlier.decode("utf-8-sig")))
            if as_written == text:
                return
            if as_written.encode() != earlier:
                write_atomically(spare_name(self.config_file), earlier)
        write_atomically(self.config_file, text)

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
            # An older run is about to get settings that the version which made it cannot read.
            if read_notes(self.path / _MARKER).get("format") != FORMAT_VERSION:
                write_json(self.path / _MARKER, {"format": FORMAT_VERSION})
            self.decisions.mkdir(exist_ok=True)
            yield
