"""Between the split and training: check the weights, estimate the time, fit the budget."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.settings import BankSettings
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.console import Console
from lesionforge.pipeline.engine.storage import digest_of, read_notes, write_json
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.plan.sizing import data_factor, for_budget
from lesionforge.pipeline.plan.whole_plan import Plan
from lesionforge.pipeline.runs import preflight
from lesionforge.pipeline.runs.forecast import Forecast, Loop, Pace, loop_of, steps_of
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.workers.interface import Workers

_STEPS_WORTH_ESTIMATING = 2000
_SMALLEST_FACTOR = 0.01


@dataclass
class Preparation:
    plan: Plan
    cache: Cache
    workers: Workers
    console: Console
    at_once: int

    def prepare(self, todo: Sequence[Task]) -> Config | None:
        """The settings that fit a budget. `at_once` then counts the GPUs, if there are any."""
        config = self.plan.config
        if config.budget_minutes:
            return self._fit_budget()
        self._check(todo)
        images = self.plan.sizes.get("train", 1)
        factor = data_factor(images)
        if factor != 1 and any(loop_of(t) for t in todo if t.stage in config.fit_to_data):
            self.console.say(
                f"For {images:,} training images: {factor:g} times the preset's steps."
            )
        if sum(steps_of(loop) for loop in map(loop_of, todo) if loop) >= _STEPS_WORTH_ESTIMATING:
            self._announce(todo, self._forecast(todo).minutes(todo))
        return None

    def _check(self, tasks: Sequence[Task]) -> None:
        settings = [part for task in tasks for part in _settings_of(task)]
        backbones = list(dict.fromkeys(part for part in settings if isinstance(part, Backbone)))
        if not backbones:
            return
        config = self.plan.config
        needs_imgaug = any(isinstance(part, BankSettings) for part in settings)
        self.console.say("Fetching and checking the starting weights.")
        check = partial(preflight.check, backbones, needs_imgaug, config.compute.device)
        device, gpus = self.workers.submit(check).result()
        self.at_once = self.workers.side_by_side(config.compute, gpus)
        self.console.say(
            f"Preset {config.preset}, on {device} in {config.compute.precision}, "
            f"{self.at_once} at a time."
        )

    def _forecast(self, tasks: Sequence[Task]) -> Forecast:
        self.console.say("Timing a few steps of each model.")
        loops = list(dict.fromkeys(filter(None, map(loop_of, tasks))))
        paces: dict[Loop, Pace] = {}
        for start in range(0, len(loops), self.at_once):
            futures = {
                loop: self.workers.submit(partial(preflight.time_loop, loop, self.plan.config))
                for loop in loops[start : start + self.at_once]
            }
            paces |= {loop: future.result() for loop, future in futures.items()}
        return Forecast(paces, self.plan.sizes, self.at_once)

    def _announce(self, tasks: Sequence[Task], minutes: float) -> None:
        models = Counter(task.stage for task in tasks if loop_of(task))
        parts = ", ".join(f"{count} in {stage}" for stage, count in models.items())
        self.console.say(f"Models to train: {parts}. About {max(1, round(minutes))} min here.")

    def _fit_budget(self) -> Config:
        config = self.plan.config
        tasks = [task for task in self.plan.tasks if task.stage not in ("ingest", "split")]
        self._check(tasks)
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


def with_known_budget(config: Config, cache: Cache) -> Config:
    """The steps that this run chose when it was last given this budget for these models."""
    factor = read_notes(_budgets(cache)).get(_budget_key(config, config.budget_minutes))
    return for_budget(config, factor) if factor else config


def _settings_of(task: Task) -> list[object]:
    """Its settings, and what they hold one level down."""
    settings = list(task.settings.values())
    return settings + [part for s in settings for part in getattr(s, "__dict__", {}).values()]


def _budgets(cache: Cache) -> Path:
    return cache.folder / "budgets.json"


def _budget_key(config: Config, minutes: float) -> str:
    return digest_of([minutes, config.model_dump(mode="json", include={"gan", "compare", "train"})])
