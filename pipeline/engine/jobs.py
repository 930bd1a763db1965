"""A task as its worker sees it."""

import contextlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lesionforge.data.progress import OnDone
from lesionforge.data.writing import replacing
from lesionforge.pipeline.engine.tasks import Operation
from lesionforge.pipeline.settings.machine import cores

PUBLIC = "public"
"""Whatever a task writes in this folder appears at the top of the run."""
CURVES = ".curves.json"
"""Hidden, since it is no part of a task's result."""


@dataclass
class Job:
    """Where a task's function writes, and what it may use."""

    folder: Path
    """Outlives an interruption, so that the job can resume from what it left there."""
    threads: int
    """0 stands for all cores of whichever machine runs it."""
    device: str
    graphs: bool = False
    public_folder: str = ""
    _reported_at: float = 0.0

    @property
    def out(self) -> Path:
        return self.folder / "out"

    @property
    def progress_file(self) -> Path:
        return self.folder / "progress.json"

    def public(self, name: str) -> Path:
        path = self.out / PUBLIC / self.public_folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def progress(self, done: int, total: int, phase: str = "") -> None:
        if time.monotonic() - self._reported_at > 0.5:
            self._reported_at = time.monotonic()
            _report(self.progress_file, {"done": done, "total": total, "phase": phase})

    def show_curves(self, curves: Mapping[str, object]) -> None:
        _report(self.out / CURVES, curves)

    def counter(self, total: int, phase: str = "") -> OnDone:
        """Shows the progress of work on `total` images."""
        done = 0

        def count(images: int) -> None:
            nonlocal done
            done += images
            self.progress(done, total, phase)

        return count

    def say(self, *lines: str) -> None:
        """Leave lines for the terminal, shown when the job is done."""
        (self.out / "message.txt").write_text("\n".join(lines), "utf-8")


def _report(file: Path, news: object) -> None:
    # On Windows a reader holds the file. Training must not wait: another report follows.
    with contextlib.suppress(PermissionError), replacing(file, patience_seconds=0.1) as unfinished:
        unfinished.write_text(json.dumps(news))


@dataclass(frozen=True)
class Call:
    """All that travels to a worker."""

    operation: Operation
    job: Job
    arguments: Mapping[str, Any]
    reads: tuple[Path, ...]

    def __call__(self) -> float:
        """Returns the seconds that it took."""
        from threadpoolctl import threadpool_limits

        start, job = time.monotonic(), replace(self.job, threads=self.job.threads or cores())
        work = self.operation.load()  # first, because only libraries that are loaded can be limited
        job.out.mkdir(parents=True, exist_ok=True)
        with threadpool_limits(job.threads):
            work(job, **self.arguments)
        if missing := [name for name in self.operation.outputs if not (job.out / name).exists()]:
            raise RuntimeError(f"{self.operation.function} did not write {', '.join(missing)}.")
        return time.monotonic() - start
