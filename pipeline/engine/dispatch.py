"""Hands the tasks that are not done to the workers, each as soon as its inputs are there."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.pipeline.engine.cache import NOT_RUN_YET, Cache
from lesionforge.pipeline.engine.console import Console
from lesionforge.pipeline.engine.jobs import PUBLIC, Call, Job
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.settings.config import ComputeSettings


class UnfitWorkerError(UserError):
    """The fault is the worker's, so the task keeps its checkpoint."""


@dataclass(frozen=True)
class _Running:
    task: Task
    job: Job
    is_resumed: bool


@dataclass
class Dispatcher:
    cache: Cache
    publish: Callable[[Path], object]
    """Gets each folder of public files."""
    console: Console
    compute: ComputeSettings
    start: Callable[[Call], Future[float]]
    on_timed: Callable[[Task, float], None] = lambda task, seconds: None
    """Gets the seconds of each task that ran in one piece."""

    def run(
        self,
        make_tasks: Callable[[], Sequence[Task]],
        at_once: int | None,
        watch: Callable[[Sequence[Task], Mapping[str, Job]], None] = lambda todo, running: None,
    ) -> None:
        """A model that fails stops only what depends on it; its error is raised at the end.

        `at_once` is `None` for workers that take every ready task, and queue them. `watch` is
        shown the tasks that are not done, and the running jobs by name, about twice a second.
        """
        running: dict[Future[float], _Running] = {}
        failures: dict[str | None, UserError] = {}
        tasks = make_tasks()
        try:
            while True:
                for task in tasks:
                    # No key: its inputs are not there. A key in use: it is the same work.
                    taken = {None, *failures, *(self.cache.key(r.task) for r in running.values())}
                    ready = self.cache.key(task) not in taken and not self.cache.entry(task)
                    if ready and (at_once is None or len(running) < at_once):
                        running |= self._start(task)
                if not running:
                    break
                todo = [task for task in tasks if not self.cache.entry(task)]
                jobs = {work.task.name: work.job for work in running.values()}
                for future in self._wait(running, partial(watch, todo, jobs)):
                    finished = running.pop(future)
                    if error := self._finish(future, finished):
                        failures[self.cache.key(finished.task)] = error
                # Such a task may be done without having run: its inputs came out as before.
                if any(task.changes_plan and self.cache.entry(task) for task in tasks):
                    tasks = make_tasks()
        finally:
            for left in running.values():
                self.console.end_progress(left.task.name)
        if failures:
            raise UserError("\n".join(dict.fromkeys(map(str, failures.values()))))

    def _start(self, task: Task) -> dict[Future[float], _Running]:
        threads = 0 if task.operation.takes_all_cores else self.compute.threads
        call = self.cache.call(task, threads, self.compute.device, self.compute.graphs)
        reason = self.cache.reason(task)
        why = "" if reason == NOT_RUN_YET else f": {reason}"
        self.console.say(f"start  {task.name}{why}")
        call.job.progress_file.unlink(missing_ok=True)
        running = _Running(task, call.job, is_resumed=call.job.folder.exists())
        return {self.start(call): running}

    def _wait(
        self, running: dict[Future[float], _Running], look: Callable[[], None]
    ) -> set[Future[float]]:
        while not (done := wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done):
            look()
            for work in running.values():
                self.console.show_progress(work.task.name, work.job.progress_file)
                if work.task.operation.publishes_while_running:
                    self.publish(work.job.out / PUBLIC)
        return done

    def _finish(self, future: Future[float], work: _Running) -> UserError | None:
        """Stores the task's result, or returns why it has none."""
        self.console.end_progress(work.task.name)
        try:
            seconds = future.result()
        except UnfitWorkerError:
            raise
        except UserError as error:
            self.console.say(f"failed {work.task.name}: {str(error).splitlines()[0]}")
            self.cache.discard(work.task)
            return error
        entry = self.cache.store(work.task, work.job.out)
        self.cache.remember([work.task])
        if not work.is_resumed:
            self.on_timed(work.task, seconds)
        self.publish(entry.folder / PUBLIC)
        tell = self.console.say if seconds > 2 or entry.message else self.console.log
        tell(f"done   {work.task.name} in {seconds:.0f} s")
        if entry.message and not work.task.speaks_last:
            self.console.say("\n".join(f"       {line}" for line in entry.message.splitlines()))
        return None
