"""How long a run's tasks took, and so how long a change of its settings will take."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import median
from typing import Any

from lesionforge.data.errors import UserError
from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.storage import read_notes, write_json
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.plan.whole_plan import Plan
from lesionforge.pipeline.runs import preflight
from lesionforge.pipeline.runs.forecast import (
    Forecast,
    Pace,
    loop_of,
    network_name,
    pixels_a_step,
    seconds_of,
)
from lesionforge.pipeline.workers.interface import Workers


class Durations:
    """`images` says how many each split has."""

    def __init__(self, cache: Cache, images: Mapping[str, int]) -> None:
        self._file, self._images = cache.folder / "durations.json", images
        self._notes: dict[str, dict[str, Any]] = read_notes(self._file)

    def note(self, task: Task, seconds: float) -> None:
        if work := self._work(task):
            self._notes[task.name] = {"kind": _kind(task), "pace": seconds / work}
            write_json(self._file, self._notes)

    def expected(self, task: Task) -> float | None:
        """From the task's own last time, or else from that of others like it."""
        alike = {name: n["pace"] for name, n in self._notes.items() if n["kind"] == _kind(task)}
        return alike.get(task.name, median(alike.values())) * self._work(task) if alike else None

    def _work(self, task: Task) -> float:
        if (loop := loop_of(task)) is None:
            return 1
        return seconds_of(loop, Pace.of_steps(loop, pixels_a_step(loop)), self._images)


def time_of(todo: Sequence[Task], plan: Plan, cache: Cache, workers: Workers) -> str:
    """As a sentence. A network that the run has not trained yet is timed for a few steps."""
    if not plan.sizes:
        return "The time can be told once the data is split: run with --until split first."
    durations = Durations(cache, plan.sizes)
    known = {task.name: seconds for task in todo if (seconds := durations.expected(task))}
    new = dict.fromkeys(filter(None, (loop_of(task) for task in todo if task.name not in known)))
    try:
        paces = {
            loop: workers.submit(partial(preflight.time_loop, loop, plan.config)).result()
            for loop in new
        }
    except UserError as error:
        return f"The time cannot be told. {error}"
    at_once = workers.side_by_side(plan.config.compute)
    minutes = Forecast(paces, plan.sizes, at_once, known=known).minutes(todo)
    if minutes < 1:
        return "This takes under 1 min."
    return f"This takes about {minutes:.0f} min, or less where a result comes out as before."


def _kind(task: Task) -> str:
    """Tasks of one kind take about as long for the same work."""
    loop, member = loop_of(task), task.settings.get("member")
    network = network_name(loop) if loop else getattr(member, "backbone", "")
    return f"{task.operation.function} {task.stage} {network}"
