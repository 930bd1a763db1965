"""`progress.html`: the plan, the time left and each model's curves, while a run works."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lesionforge.data.writing import write_atomically
from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.jobs import CURVES, PUBLIC, Job
from lesionforge.pipeline.engine.storage import read_notes
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.pages.rendering import data_url, rendered
from lesionforge.pipeline.settings.stage_names import STAGES

_SECONDS_BETWEEN_UPDATES = 5


@dataclass
class ProgressPage:
    file: Path
    cache: Cache
    make_tasks: Callable[[], Sequence[Task]]
    _written_at: float = 0

    def __enter__(self) -> Self:
        self._write("running", {}, None)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """The page then stops refreshing."""
        self._write("stopped" if error else "finished", {}, None)

    def update(self, running: Mapping[str, Job], minutes_left: float | None = None) -> None:
        if time.monotonic() - self._written_at >= _SECONDS_BETWEEN_UPDATES:
            self._write("running", running, minutes_left)

    def _write(self, state: str, running: Mapping[str, Job], minutes_left: float | None) -> None:
        tasks = [self._facts(task, running.get(task.name)) for task in self.make_tasks()]
        page = rendered(
            "progress.html",
            run=self.file.parent.name,
            state=state,
            updated=time.strftime("%Y-%m-%d %H:%M:%S"),
            seconds=_SECONDS_BETWEEN_UPDATES,
            minutes_left=minutes_left,
            stages=STAGES,
            tasks=tasks,
        )
        with suppress(OSError):  # no reason to stop training: another update follows
            write_atomically(self.file, page)
        self._written_at = time.monotonic()

    def _facts(self, task: Task, job: Job | None) -> dict[str, Any]:
        entry = self.cache.entry(task)
        out = job.out if job else entry.folder if entry else None
        progress = read_notes(job.progress_file) if job else {}
        shows_samples = task.operation.publishes_while_running
        return {
            "name": task.name,
            "stage": task.stage,
            "state": "running" if job else "done" if entry else "waiting",
            "share": progress["done"] / max(1, progress["total"]) if progress else None,
            "phase": progress.get("phase", ""),
            "curves": read_notes(out / CURVES) if out else {},
            "samples": _latest_picture(out / PUBLIC) if out and shows_samples else None,
        }


def _latest_picture(folder: Path) -> str | None:
    latest = max(folder.rglob("[!.]*.png"), default=None)
    return data_url(latest.read_bytes(), "image/png") if latest else None
