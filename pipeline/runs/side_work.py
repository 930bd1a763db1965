"""Work that a command does beside a run: in its cache, but leaving its settings and results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.pipeline.engine.cache import Entry
from lesionforge.pipeline.engine.console import Console
from lesionforge.pipeline.engine.dispatch import Dispatcher
from lesionforge.pipeline.engine.tasks import Task, with_needs
from lesionforge.pipeline.runs.preparation import Preparation
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.layers import require_within
from lesionforge.pipeline.settings.resolve import resolve
from lesionforge.pipeline.workers.choice import open_workers


def open_with_changes(
    path: Path, assignments: Sequence[str] = (), tables: Sequence[str] = ()
) -> Run:
    """The run, with changes to these tables of its settings. They are not saved."""
    run = Run.open(path)
    require_within(assignments, tables)
    if assignments:
        run = Run(run.folder, resolve(run.folder.saved_settings(), assignments=assignments))
    return run


def require_done(run: Run, task: Task) -> Entry:
    if not (entry := run.cache.entry(task)):
        raise UserError(
            f"This needs the run's stage {task.stage}, which is not done for its settings. "
            f"Run: lesionforge --out {run.folder.quoted} --until {task.stage}"
        )
    return entry


@contextmanager
def done_beside(run: Run, goals: Sequence[Task], scheduler: str | None = None) -> Iterator[None]:
    """Does these tasks, and keeps the run claimed while their results are read."""
    tasks = with_needs(goals)
    with run.folder.claimed():
        if todo := [task for task in tasks if not run.cache.entry(task)]:
            with open_workers(scheduler) as workers, workers.sharing(run.folder.path):
                console, compute = Console(run.folder.log), run.config.compute
                at_once = workers.side_by_side(compute)
                preparation = Preparation(run.plan(), run.cache, workers, console, at_once)
                preparation.check(todo)
                dispatcher = Dispatcher(run.cache, _unpublished, console, compute, workers.start)
                dispatcher.run(lambda: tasks, None if workers.queues else preparation.at_once)
        yield


def _unpublished(public_files: Path) -> None:
    """The top of the run shows the run's own results alone."""
