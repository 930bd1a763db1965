"""The unit of caching, and what its function sees while it runs."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nets.settings import Backbone
from pipeline.storage import write_json

PUBLIC = "public"
"""Whatever a task writes in this folder appears at the top of the run."""


def public_name(name: str, fold: int) -> str:
    return f"folds/{fold}/{name}" if fold else name


@dataclass(frozen=True)
class Output:
    """A file that another task writes."""

    task: "Task"
    file: str
    in_key: bool = True
    """`False` for a pool of images whose used rows a table already names by their digests."""


@dataclass(frozen=True)
class ImagesIn:
    """A data folder, for a task to which its label tables do not matter."""

    path: Path


Source = Output | ImagesIn | Path
Inputs = dict[str, Source]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    stage: str
    function: str
    """`module:function` under `pipeline`, called as `function(job, **settings)`."""
    version: int
    """Raise it whenever the function would now give another result."""
    inputs: Mapping[str, Source]
    settings: Mapping[str, Any] = field(default_factory=dict)
    after: tuple["Task", ...] = ()
    """Tasks whose result decides what this one is."""
    takes_all_cores: bool = False
    fold: int = 0

    def __getitem__(self, file: str) -> Output:
        return Output(self, file)

    @property
    def needs(self) -> list["Task"]:
        outputs = [source.task for source in self.inputs.values() if isinstance(source, Output)]
        return list(dict.fromkeys([*outputs, *self.after]))

    @property
    def backbones(self) -> list[Backbone]:
        settings = list(self.settings.values())
        parts = [part for value in settings for part in getattr(value, "__dict__", {}).values()]
        return [value for value in settings + parts if isinstance(value, Backbone)]


@dataclass
class Job:
    inputs: Mapping[str, Path]
    folder: Path
    """Outlives an interruption, so that the job can resume from what it left there."""
    threads: int
    """0 stands for all cores of whichever machine runs it."""
    device: str
    fold: int = 0
    _reported_at: float = 0.0

    @property
    def out(self) -> Path:
        return self.folder / "out"

    @property
    def progress_file(self) -> Path:
        return self.folder / "progress.json"

    def public(self, name: str) -> Path:
        path = self.out / PUBLIC / public_name(name, self.fold)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def progress(self, done: int, total: int, phase: str = "") -> None:
        if time.monotonic() - self._reported_at > 0.5:
            self._reported_at = time.monotonic()
            write_json(self.progress_file, {"done": done, "total": total, "phase": phase})

    def say(self, *lines: str) -> None:
        """Leave lines for the terminal, shown when the job is done."""
        (self.out / "message.txt").write_text("\n".join(lines), "utf-8")
