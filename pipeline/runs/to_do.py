"""What a run has still to do, and why, as lines for a terminal."""

from collections import Counter
from collections.abc import Sequence

from lesionforge.pipeline.engine.cache import WAITS, Cache
from lesionforge.pipeline.engine.tasks import Task


def to_do_lines(
    tasks: Sequence[Task], stages: Sequence[str], cache: Cache, most: int | None = None
) -> list[str]:
    """A line for each stage, and one for each of its tasks that is not done.

    To stay within `most` lines, tasks are left out, and first those that only wait for others.
    """
    todo = [task for task in tasks if task.stage in stages and not cache.entry(task)]
    shown = todo if most is None else _most_telling(todo, cache, most - len(stages))
    lines = []
    for stage in stages:
        own, open_tasks, named = (
            [t for t in ts if t.stage == stage] for ts in (tasks, todo, shown)
        )
        state = f"{len(open_tasks)} of {len(own)} to do" if open_tasks else "done"
        some = ", such as" if 0 < len(named) < len(open_tasks) else ""
        lines.append(f"{stage:9}{state if own else 'not used by these arms'}{some}")
        lines += [f"  {task.name}: {cache.reason(task)}" for task in named]
    return lines


def _most_telling(todo: Sequence[Task], cache: Cache, count: int) -> list[Task]:
    """Each stage gets its turn, so that one with many tasks cannot hide the others."""
    turns: dict[Task, tuple[bool, int]] = {}
    taken: Counter[tuple[str, bool]] = Counter()
    for task in todo:
        only_waits = cache.reason(task).startswith(WAITS)
        turns[task] = only_waits, taken[task.stage, only_waits]
        taken[task.stage, only_waits] += 1
    chosen = set(sorted(todo, key=turns.__getitem__)[:count])
    return [task for task in todo if task in chosen]
