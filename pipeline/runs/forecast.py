"""How long a plan will take, and the steps that fit a time budget."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lesionforge.ensemble.settings import Recipe
from lesionforge.gan.settings import GanSettings
from lesionforge.pipeline.engine.tasks import Task

Loop = Recipe | GanSettings
_SECONDS_AROUND_A_TASK = 3.0


@dataclass(frozen=True)
class Pace:
    step_seconds: float
    view_seconds: float
    """To predict one image in one orientation."""


def loop_of(task: Task) -> Loop | None:
    if frozen := task.settings.get("frozen"):  # like a frozen phase: each image passes once
        size = task.settings["size"]
        return Recipe(
            **frozen.model_dump(), size=size, steps=0, frozen_steps=10**6, batch=8, views=1
        )
    return task.settings.get("recipe") or task.settings.get("gan")


def steps_of(loop: Loop) -> float:
    return loop.steps if isinstance(loop, Recipe) else loop.total_kimg * 1000 / loop.batch


@dataclass(frozen=True)
class Forecast:
    paces: Mapping[Loop, Pace]
    images: Mapping[str, int]
    """How many each split has."""
    workers: int
    done: Mapping[str, float] = field(default_factory=dict)
    """The share of its steps that each running task has behind it."""

    def minutes(self, tasks: Sequence[Task], factor: float = 1) -> float:
        """Plays the schedule through, with `factor` times the steps."""
        waiting, now = sorted(tasks, key=lambda task: task.name not in self.done), 0.0
        unfinished = {task.name for task in tasks}
        running: list[tuple[float, str]] = []
        while unfinished:
            ready = [t for t in waiting if not any(need.name in unfinished for need in t.needs)]
            for task in ready[: self.workers - len(running)]:
                waiting.remove(task)
                heapq.heappush(running, (now + self._seconds(task, factor), task.name))
            now, name = heapq.heappop(running)
            unfinished.remove(name)
        return now / 60

    def factor_for(self, tasks: Sequence[Task], minutes: float) -> float:
        low, high = 0.0, 1000.0
        while high - low > 1e-4:
            middle = (low + high) / 2
            low, high = (middle, high) if self.minutes(tasks, middle) <= minutes else (low, middle)
        return low

    def _seconds(self, task: Task, factor: float) -> float:
        if (loop := loop_of(task)) is None:
            return _SECONDS_AROUND_A_TASK
        pace, views = self.paces[loop], 0
        if isinstance(loop, Recipe):
            views = loop.views * (self.images["val"] + self.images["test"])
            views += (loop.checks * bool(loop.steps) + bool(loop.frozen_steps)) * self.images["val"]
            views += min(self.images["train"], loop.frozen_steps * loop.batch)
        training = steps_of(loop) * factor * pace.step_seconds * (1 - self.done.get(task.name, 0))
        return _SECONDS_AROUND_A_TASK + training + views * pace.view_seconds
