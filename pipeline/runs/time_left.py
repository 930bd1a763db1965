"""How long a run will still take, from the pace of the steps that it really trains."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_notes
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.runs.forecast import (
    Forecast,
    Loop,
    Pace,
    loop_of,
    network_name,
    pixels_a_step,
    steps_of,
)

_SECONDS_TO_MEASURE = 4
_SET_UP_STEPS = 3  # a GPU can spend half a minute on these, choosing kernels and recording a graph
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_LINES = 5, 30
_CHANGE_WORTH_SAYING = 0.25


@dataclass
class TimeLeft:
    """A loop that has not started yet is judged by its effort, beside those that have."""

    efforts: Mapping[str, float]
    """For each pixel, by `network_name`."""
    images: Mapping[str, int]
    workers: int
    say: Callable[[str], None]
    minutes: float | None = None
    """The latest estimate."""
    _first_seen: dict[str, tuple[float, int]] = field(default_factory=dict)
    _step_seconds: dict[Loop, float] = field(default_factory=dict)
    _next_look: float = 0
    _said: tuple[float, float] = (-math.inf, -math.inf)
    """When the last estimate was given, and the end that it foresaw."""

    def watch(self, todo: Sequence[Task], running: Mapping[str, Job]) -> None:
        """`running` holds the jobs by their task's name."""
        now = time.monotonic()
        done = {t.name: self._note(t, running[t.name], now) for t in todo if t.name in running}
        if not self._step_seconds or now < self._next_look:
            return
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        paces = {loop: self._pace(loop) for loop in map(loop_of, todo) if loop}
        self.minutes = Forecast(paces, self.images, self.workers, done).minutes(todo)
        left, (said_at, said_end) = self.minutes * 60, self._said
        has_moved = abs(now + left - said_end) > max(60, _CHANGE_WORTH_SAYING * left)
        if left > 60 and has_moved and now >= said_at + _SECONDS_BETWEEN_LINES:
            self._said = now, now + left
            self.say(f"About {self.minutes:.0f} min left, at the pace so far.")

    def _note(self, task: Task, job: Job, now: float) -> float:
        """Returns the share of its steps that are done."""
        loop, progress = loop_of(task), read_notes(job.progress_file)
        if progress.get("phase"):  # it predicts, so its training is over
            return 1.0
        if not loop or progress.get("total") != max(1, round(steps_of(loop))):
            return 0.0
        if progress["done"] < _SET_UP_STEPS:
            return 0.0
        since, first = self._first_seen.setdefault(task.name, (now, progress["done"]))
        if now - since >= _SECONDS_TO_MEASURE and progress["done"] > first:
            self._step_seconds[loop] = (now - since) / (progress["done"] - first)
        return progress["done"] / progress["total"]

    def _pace(self, loop: Loop) -> Pace:
        measured = self._step_seconds
        alike = [known for known in measured if type(known) is type(loop)] or list(measured)
        seconds_an_effort = sum(map(measured.__getitem__, alike)) / sum(map(self._effort, alike))
        return Pace.of_steps(loop, measured.get(loop, seconds_an_effort * self._effort(loop)))

    def _effort(self, loop: Loop) -> float:
        """Of one step."""
        # A change of arm can bring in a task whose backbone was not checked at the start.
        per_pixel = self.efforts.get(network_name(loop), max(self.efforts.values()))
        return per_pixel * pixels_a_step(loop)
