"""Hands the tasks that are not done to the workers, each as soon as its inputs are there."""

from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from data.errors import UserError
from pipeline.cache import NOT_RUN_YET, Cache
from pipeline.console import Console
from pipeline.plan import Plan
from pipeline.run_folder import Publisher
from pipeline.tasks import PUBLIC, Job, Task
from pipeline.workers.interface import UnfitWorkerError, Workers


@dataclass(frozen=True)
class _Running:
    task: Task
    job: Job


@dataclass
class Dispatcher:
    cache: Cache
    publisher: Publisher
    console: Console
    workers: Workers

    def run(self, make_plan: Callable[[], Plan], stages: Collection[str], at_once: int) -> None:
        """A model that fails stops only what depends on it; its error is raised at the end."""
        running: dict[Future[float], _Running] = {}
        failures: dict[str | None, UserError] = {}
        plan = make_plan()
        try:
            while True:
                for task in plan.tasks:
                    # No key: its inputs are not there. A key in use: it is the same work.
                    taken = {None, *failures, *(self.cache.key(r.task) for r in running.values())}
                    ready = self.cache.key(task) not in taken and not self.cache.entry(task)
                    room = self.workers.queues or len(running) < at_once
                    if ready and room and task.stage in stages:
                        running |= self._start(task, plan)
                if not running:
                    break
                for future in self._wait(running):
                    finished = running.pop(future)
                    try:
                        self._finish(future, finished, plan)
                    except UnfitWorkerError:
                        raise
                    except UserError as error:
                        self.console.say(
                            f"failed {finished.task.name}: {str(error).splitlines()[0]}"
                        )
                        self.cache.discard(finished.task)
                        failures[self.cache.key(finished.task)] = error
                    if finished.task.name == plan.training.choice.name:
                        plan = make_plan()
        finally:
            for left in running.values():
                self.console.end_progress(left.task.name)
        if failures:
            raise UserError("\n".join(dict.fromkeys(map(str, failures.values()))))

    def _start(self, task: Task, plan: Plan) -> dict[Future[float], _Running]:
        threads = 0 if task.takes_all_cores else plan.config.compute.threads
        job = self.cache.job(task, threads, plan.config.compute.device)
        reason = self.cache.reason(task)
        self.console.say(f"start  {task.name}" + f": {reason}" * (reason != NOT_RUN_YET))
        job.progress_file.unlink(missing_ok=True)
        return {self.workers.start(task.function, job, task.settings): _Running(task, job)}

    def _wait(self, running: dict[Future[float], _Running]) -> set[Future[float]]:
        while not (done := wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done):
            for work in running.values():
                self.console.show_progress(work.task.name, work.job.progress_file)
                if work.task.stage == "gan":  # its sample sheets are worth seeing while it trains
                    self.publisher.publish(work.job.out / PUBLIC)
        return done

    def _finish(self, future: Future[float], work: _Running, plan: Plan) -> None:
        self.console.end_progress(work.task.name)
        seconds = future.result()
        entry = self.cache.store(work.task, work.job.out)
        self.cache.remember([work.task])
        self.publisher.publish(entry.folder / PUBLIC)
        tell = self.console.say if seconds > 2 or entry.message else self.console.log
        tell(f"done   {work.task.name} in {seconds:.0f} s")
        if entry.message and work.task.name != plan.results.report.name:
            self.console.say("\n".join(f"       {line}" for line in entry.message.splitlines()))
