"""Between the split and training: check the weights and the machine, and fit the budget."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.settings import BankSettings
from lesionforge.gan.settings import GanSettings, GateSettings
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.console import Console
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import digest_of, read_notes, write_json
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.plan.sizing import data_factor, for_budget, small_data_table
from lesionforge.pipeline.plan.whole_plan import Plan
from lesionforge.pipeline.runs import preflight
from lesionforge.pipeline.runs.forecast import Forecast, loop_of, network_name
from lesionforge.pipeline.runs.time_left import TimeLeft
from lesionforge.pipeline.settings.config import LOOPS, Config
from lesionforge.pipeline.settings.machine import MODELS_A_MACHINE
from lesionforge.pipeline.workers.interface import Workers

_SMALLEST_FACTOR = 0.01


@dataclass
class Preparation:
    plan: Plan
    cache: Cache
    workers: Workers
    console: Console
    at_once: int
    _time_left: TimeLeft | None = None

    def prepare(self, todo: Sequence[Task]) -> Config | None:
        """The settings that fit a budget. `at_once` then counts the GPUs, if there are any."""
        config = self.plan.config
        if config.budget_minutes:
            return self._fit_budget()
        self.check(todo)
        if any(loop_of(task) for task in todo if task.stage in config.fit_to_data):
            self._say_how_sized(self.plan.sizes.get("train", 1))
        return None

    def minutes_left(self, todo: Sequence[Task], running: Mapping[str, Job]) -> float | None:
        if not self._time_left:
            return None
        self._time_left.watch(todo, running)
        return self._time_left.minutes

    def check(self, tasks: Sequence[Task]) -> None:
        settings = [part for task in tasks for part in task.settings.values()]
        parts = [part.judge if isinstance(part, GateSettings) else part for part in settings]
        networks = list(dict.fromkeys(p for p in parts if isinstance(p, Backbone | GanSettings)))
        if not networks:
            return
        config, say = self.plan.config, self.console.say
        hardware = self.workers.submit(
            partial(preflight.look_at_machine, config.compute.device)
        ).result()
        self.at_once = self.workers.side_by_side(config.compute, hardware.gpus)
        if hardware.hint:
            say(hardware.hint)
        if any(isinstance(part, BankSettings) for part in settings):
            self.workers.submit(preflight.check_imgaug).result()
        say("Fetching and checking the starting weights.")
        checks = [partial(preflight.check_network, each, hardware.device) for each in networks]
        efforts = dict(zip(map(network_name, networks), self._side_by_side(checks), strict=True))
        self._time_left = TimeLeft(efforts, self.plan.sizes, self.at_once, say)
        say(
            f"Preset {config.preset}, on {hardware.device} in {config.compute.precision}, "
            f"{self.at_once} at a time."
        )

    def _say_how_sized(self, images: int) -> None:
        if name := small_data_table(self.plan.config, images):
            self.console.say(f"For {images:,} training images: the settings of small_data.{name}.")
        elif (factor := data_factor(images)) != 1:
            self.console.say(
                f"For {images:,} training images: {factor:g} times the preset's steps."
            )

    def _side_by_side[Result](self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        futures: list[Future[Result]] = []
        for call in calls:
            if len(busy := [future for future in futures if not future.done()]) >= self.at_once:
                for finished in wait(busy, return_when=FIRST_COMPLETED).done:
                    finished.result()  # its error need not wait for the others
            futures.append(self.workers.submit(call))
        return [future.result() for future in futures]

    def _forecast(self, tasks: Sequence[Task]) -> Forecast:
        self.console.say("Timing a few steps of each model.")
        loops = list(dict.fromkeys(filter(None, map(loop_of, tasks))))
        timings = [partial(preflight.time_loop, loop, self.plan.config) for loop in loops]
        paces = dict(zip(loops, self._side_by_side(timings), strict=True))
        return Forecast(paces, self.plan.sizes, self.at_once)

    def _announce(self, tasks: Sequence[Task], minutes: float) -> None:
        models = Counter(task.stage for task in tasks if loop_of(task))
        parts = ", ".join(f"{count} in {stage}" for stage, count in models.items())
        self.console.say(f"Models to train: {parts}. About {max(1, round(minutes))} min here.")

    def _fit_budget(self) -> Config:
        config = self.plan.config
        tasks = [task for task in self.plan.tasks if task.stage not in ("ingest", "split")]
        self.check(tasks)
        forecast = self._forecast(tasks)
        factor = forecast.factor_for(tasks, config.budget_minutes)
        if factor < _SMALLEST_FACTOR:
            raise UserError(
                f"These models need at least {forecast.minutes(tasks, _SMALLEST_FACTOR):.1f} min "
                "here. Raise budget_minutes, or train fewer backbones, arms or seeds."
            )
        fitted = for_budget(config, factor)
        # Timing is never the same twice, and the same command must not train everything again.
        keys = {
            _budget_key(c, config.budget_minutes): f for c, f in [(fitted, 1), (config, factor)]
        }
        write_json(_budgets(self.cache), read_notes(_budgets(self.cache)) | keys)
        self.console.say(
            f"Steps scaled by {factor:.2f} to fit the budget, and saved in config.toml."
        )
        self._announce(tasks, forecast.minutes(tasks, factor))
        return fitted


def warm_up(workers: Workers, at_once: int, todo: Sequence[Task]) -> None:
    """Where cores are to spare, the workers import torch while the data is read."""
    if at_once >= MODELS_A_MACHINE and not workers.queues and any(map(loop_of, todo)):
        for _ in range(at_once):
            workers.submit(preflight.import_libraries)


def with_known_budget(config: Config, cache: Cache) -> Config:
    """The steps that this run chose when it was last given this budget for these models."""
    factor = read_notes(_budgets(cache)).get(_budget_key(config, config.budget_minutes))
    return for_budget(config, factor) if factor else config


def _budgets(cache: Cache) -> Path:
    return cache.folder / "budgets.json"


def _budget_key(config: Config, minutes: float) -> str:
    loops = config.model_dump(mode="json", include=set(LOOPS), context={})
    return digest_of([minutes, loops])
