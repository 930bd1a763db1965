"""Between the split and training: check the weights, estimate the time, fit the budget."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from data.errors import UserError
from pipeline.cache import Cache
from pipeline.config import Config
from pipeline.console import Console
from pipeline.forecast import Forecast, Loop, Pace, loop_of, steps_of
from pipeline.plan import Plan
from pipeline.sizing import data_factor, for_budget
from pipeline.storage import digest_of, read_notes, write_json
from pipeline.tasks import Task
from pipeline.workers.interface import Workers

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
        factor = data_factor(images := self.plan.sizes.get("train", 1))
        if factor != 1 and any(loop_of(t) for t in todo if t.stage in config.fit_to_data):
            self.console.say(
                f"For {images:,} training images: {factor:g} times the preset's steps."
            )
        if sum(steps_of(loop) for loop in map(loop_of, todo) if loop) >= _STEPS_WORTH_ESTIMATING:
            self._announce(todo, self._forecast(todo).minutes(todo))
        return None

    def _check(self, tasks: Sequence[Task]) -> None:
        if not (backbones := list(dict.fromkeys(b for task in tasks for b in task.backbones))):
            return
        config, needs_bank = self.plan.config, any("bank" in task.settings for task in tasks)
        self.console.say("Fetching and checking the starting weights.")
        arguments = backbones, needs_bank, config.compute.device
        device, gpus = self.workers.ask("preflight:check", *arguments)
        self.at_once = self.workers.side_by_side(config.compute, gpus)
        self.console.say(
            f"Preset {config.preset}, on {device} in {config.compute.precision}, "
            f"{self.at_once} at a time."
        )

    def _forecast(self, tasks: Sequence[Task]) -> Forecast:
        config, compute = self.plan.config, self.plan.config.compute
        self.console.say("Timing a few steps of each model.")
        machine = config.image_size, compute.device, compute.precision, compute.threads
        loops = list(dict.fromkeys(filter(None, map(loop_of, tasks))))
        paces: dict[Loop, Pace] = {}
        for start in range(0, len(loops), self.at_once):
            futures = {
                loop: self.workers.submit("probe:measure", loop, *machine)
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


def _budgets(cache: Cache) -> Path:
    return cache.folder / "budgets.json"


def _budget_key(config: Config, minutes: float) -> str:
    return digest_of([minutes, config.model_dump(mode="json", include={"gan", "compare", "train"})])
