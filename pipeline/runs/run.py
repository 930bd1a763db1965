"""Starting, continuing and inspecting a run."""

import shutil
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.sources.download import HAM10000, download
from lesionforge.pipeline.engine.cache import Cache, Entry
from lesionforge.pipeline.engine.console import Console
from lesionforge.pipeline.engine.dispatch import Dispatcher
from lesionforge.pipeline.engine.jobs import PUBLIC
from lesionforge.pipeline.engine.publisher import Publisher
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.plan.whole_plan import Plan
from lesionforge.pipeline.runs.data_sets import (
    default_folder,
    refuse_tables_of_other_data,
    refuse_unmeant_demo,
)
from lesionforge.pipeline.runs.durations import Durations, time_of
from lesionforge.pipeline.runs.inputs import with_inputs_kept
from lesionforge.pipeline.runs.preparation import Preparation, warm_up, with_known_budget
from lesionforge.pipeline.runs.progress_page import ProgressPage
from lesionforge.pipeline.runs.run_folder import RunFolder
from lesionforge.pipeline.runs.to_do import to_do_lines
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.machine import Defaults, defaults
from lesionforge.pipeline.settings.resolve import given_settings, resolve
from lesionforge.pipeline.settings.stage_names import STAGES
from lesionforge.pipeline.workers.interface import Workers

_LINES_OF_A_PREVIEW = 20


class Run:
    def __init__(self, folder: RunFolder, config: Config) -> None:
        self.folder, self.cache = folder, Cache(folder.cache)
        self.config = with_known_budget(config, self.cache)

    @classmethod
    def configure(
        cls,
        out: Path | None,
        preset: str | None,
        file: Path | None,
        assignments: Sequence[str],
        paths: Mapping[str, str],
        machine: Callable[[str], Defaults] = defaults,
    ) -> Run:
        """A new or existing run, with these changes to its settings. Nothing is written yet."""
        named = given_settings(file, assignments, paths)
        data = str(named.get("data", ""))
        folder = default_folder(data) if out is None else RunFolder(out.resolve())
        saved = folder.saved_settings()
        if not data and preset != "demo":
            refuse_unmeant_demo(folder, out is not None, named)
        config = resolve(saved, preset, file, assignments, paths, machine)
        refuse_tables_of_other_data(folder, config, named)
        return cls(folder, config)

    @classmethod
    def open(cls, path: Path) -> Run:
        folder = RunFolder(path.resolve())
        if (saved := folder.saved_settings()) is None:
            raise UserError(
                f"There is no run in {path}. Start one with --data PATH --out {folder.quoted}"
            )
        return cls(folder, resolve(saved))

    def plan(self) -> Plan:
        return Plan(self.config, self.cache, self.folder.drawn, self.folder.decisions)

    def status(self) -> list[str]:
        return to_do_lines(self.plan().tasks, STAGES, self.cache)

    def preview(self, workers: Workers, until: str | None, only: str | None) -> Iterator[str]:
        """What `execute` would do, on one screen, and then how long that would take."""
        stages = self._select(until, only)
        yield from to_do_lines(self.plan().tasks, stages, self.cache, _LINES_OF_A_PREVIEW)
        if todo := self._todo(stages):
            yield time_of(todo, self.plan(), self.cache, workers)

    def execute(self, workers: Workers, until: str | None = None, only: str | None = None) -> None:
        self.config.refuse_inside_data(self.folder.path)
        with self.folder.claimed():
            console = Console(self.folder.log)
            publisher = Publisher(self.folder.path, self.cache)
            self.config = with_inputs_kept(self.config, self.folder, publisher, console.say)
            try:
                self._work(workers, until, only, console, publisher)
            except BaseException as error:
                if isinstance(error, Exception):
                    console.log(traceback.format_exc())
                with suppress(OSError):  # such as a full disk, which `error` already reports
                    self._publish_done(publisher)
                raise
            self._conclude(console, publisher)

    def ensure(self, task: Task) -> Entry:
        """The result of a task that takes seconds, whose inputs must be done."""
        if entry := self.cache.entry(task):
            return entry
        self._require(task.needs, f"The {task.name}")
        with self.folder.claimed():
            call = self.cache.call(task, threads=1, device="cpu")
            call()
            return self.cache.store(task, call.job.out)

    def _work(
        self,
        workers: Workers,
        until: str | None,
        only: str | None,
        console: Console,
        publisher: Publisher,
    ) -> None:
        earlier = self.folder.settings_text()
        # First, so that no way of stopping leaves old results beside the new settings.
        publisher.keep_only(self._publish_done(publisher))
        self.folder.save_settings(self.config)
        if not self.config.data:
            console.say("Demo: these images are drawn. They show the plumbing, not accuracy.")
            self._draw_demo()
        with ExitStack() as stack:
            try:
                if self.config.data == HAM10000 and (only == "ingest" or self._todo(["ingest"])):
                    download(console.say)
                    self.cache.forget_sources()
                stages = self._select(until, only)
                if not self._todo(stages):
                    console.say("Nothing to do: the cached results are up to date.")
                    return
                stack.enter_context(workers.sharing(self.folder.path))
                page = stack.enter_context(
                    ProgressPage(self.folder.progress_page, self.cache, lambda: self.plan().tasks)
                )
                console.say(f"Progress: {page.file}")
                at_once = workers.side_by_side(self.config.compute)
                dispatcher = Dispatcher(
                    self.cache, publisher.publish, console, self.config.compute, workers.start
                )
                # Mistakes in the data show within seconds, so they come before any download.
                reading = partial(self._todo, set(stages) & {"ingest", "split"})
                if reading():
                    warm_up(workers, at_once, self._todo(stages))
                limit = None if workers.queues else at_once
                dispatcher.run(reading, limit, lambda _, running: page.update(running))
                preparation = Preparation(self.plan(), self.cache, workers, console, at_once)
                if todo := self._todo(stages):
                    self.config = preparation.prepare(todo) or self.config
                    self.folder.save_settings(self.config)
            except UserError:
                self._go_back(earlier, publisher)  # mistaken settings must not stick
                raise
            limit = None if workers.queues else preparation.at_once
            dispatcher.on_timed = Durations(self.cache, preparation.plan.sizes).note
            dispatcher.run(
                partial(self._todo, stages),
                limit,
                lambda todo, running: page.update(running, preparation.minutes_left(todo, running)),
            )

    def _go_back(self, settings: bytes | None, publisher: Publisher) -> None:
        """To earlier settings, and to those of their results that still hold."""
        self.folder.restore_settings(settings)
        self.cache.distrust([])
        with suppress(UserError):  # there may be none, or ones that were spoilt by hand
            self.config = Run.open(self.folder.path).config
        publisher.keep_only(self._publish_done(publisher))

    def _publish_done(self, publisher: Publisher) -> list[str]:
        """Puts up what is done for these settings and this data, and returns the files' names."""
        entries = filter(None, map(self.cache.entry, self.plan().tasks))
        return [name for entry in entries for name in publisher.publish(entry.folder / PUBLIC)]

    def _conclude(self, console: Console, publisher: Publisher) -> None:
        plan, top = self.plan(), self.folder.path
        publisher.keep_only(self._publish_done(publisher))
        self.cache.remember(plan.tasks)
        if report := self.cache.entry(plan.results.report):
            console.say(f"\n{report.message}\n")
        for review in filter(self.cache.entry, plan.reviews):
            console.say(f"Generated images: {top / review.public_folder / 'review.html'}")
        console.say(
            f"Report: {top / 'report.html'}"
            if report
            else f"Continue with: lesionforge --out {self.folder.quoted}"
        )

    def _todo(self, stages: Collection[str]) -> list[Task]:
        return [t for t in self.plan().tasks if t.stage in stages and not self.cache.entry(t)]

    def _select(self, until: str | None, only: str | None) -> list[str]:
        if not only:
            return list(STAGES[: STAGES.index(until or "report") + 1])
        tasks, earlier = self.plan().tasks, STAGES[: STAGES.index(only)]
        own = [task for task in tasks if task.stage == only]
        self._require([n for task in own for n in task.needs if n.stage != only], f"--only {only}")
        # Equal work has one result, and replacing an earlier stage's would undo that stage.
        shared = {self.cache.key(task) for task in tasks if task.stage in earlier} - {None}
        self.cache.distrust([task for task in own if self.cache.key(task) not in shared])
        return [only]

    def _require(self, tasks: list[Task], by: str) -> None:
        if missing := [task.stage for task in tasks if not self.cache.entry(task)]:
            stage = max(missing, key=STAGES.index)
            raise UserError(
                f"{by} needs the stage {stage}, which is not done for these settings. "
                f"Run with --until {stage} first."
            )

    def _draw_demo(self) -> None:
        if not self.folder.drawn.exists():
            from lesionforge.data.sources.drawn import draw_data_set

            unfinished = self.folder.cache / "drawn.partial"
            shutil.rmtree(unfinished, ignore_errors=True)
            draw_data_set(unfinished)
            unfinished.rename(self.folder.drawn)
            self.cache.forget_sources()
