"""How long a plan will take, and the steps that fit a time budget."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lesionforge.ensemble.settings import Recipe
from lesionforge.gan.settings import GanSettings
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.engine.tasks import Task

Loop = Recipe | GanSettings
_SECONDS_AROUND_A_TASK = 3.0
_PASSES_A_STEP, _PASSES_A_GAN_STEP = 3, 12  # forward passes of the backbone, or as much work


@dataclass(frozen=True)
class Pace:
    step_seconds: float
    view_seconds: float
    """To predict one image in one orientation."""

    @classmethod
    def of_steps(cls, loop: Loop, step_seconds: float) -> Pace:
        return cls(step_seconds, step_seconds / loop.batch / _PASSES_A_STEP)


def network_name(network: Backbone | GanSettings) -> str:
    return (network.discriminator if isinstance(network, GanSettings) else network).full_name


def pixels_a_step(loop: Loop) -> float:
    """How many pass through the network, counting each pass."""
    if isinstance(loop, Recipe):
        side = (loop.size + (loop.start_size or loop.size)) / 2
        return side**2 * loop.batch * _PASSES_A_STEP
    return loop.size**2 * loop.batch * _PASSES_A_GAN_STEP


def loop_of(task: Task) -> Loop | None:
    if frozen := task.settings.get("frozen"):  # like a frozen phase: each image passes once
        size = task.settings["size"]
        return Recipe(
            **frozen.model_dump(), size=size, steps=0, frozen_steps=10**6, batch=8, views=1
        )
    return task.settings.get("recipe") or task.settings.get("gan")


def steps_of(loop: Loop) -> float:
    return loop.steps if isinstance(loop, Recipe) else loop.total_kimg * 1000 / loop.batch


def seconds_of(loop: Loop, pace: Pace, images: Mapping[str, int], share: float = 1) -> float:
    """For this share of its steps, and all its predictions."""
    views = 0
    if isinstance(loop, Recipe):
        views = loop.views * (images["val"] + images["test"])
        views += (loop.checks * bool(loop.steps) + bool(loop.frozen_steps)) * images["val"]
        views += min(images["train"], loop.frozen_steps * loop.batch)
    return steps_of(loop) * share * pace.step_seconds + views * pace.view_seconds


@dataclass(frozen=True)
class Forecast:
    paces: Mapping[Loop, Pace]
    images: Mapping[str, int]
    """How many each split has."""
    workers: int
    done: Mapping[str, float] = field(default_factory=dict)
    """The share of its steps that each running task has behind it."""
    known: Mapping[str, float] = field(default_factory=dict)
    """The seconds of tasks that need no pace, by name."""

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
        if task.name in self.known:
            return self.known[task.name]
        if (loop := loop_of(task)) is None:
            return _SECONDS_AROUND_A_TASK
        share = factor * (1 - self.done.get(task.name, 0))
        return _SECONDS_AROUND_A_TASK + seconds_of(loop, self.paces[loop], self.images, share)
