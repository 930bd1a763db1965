import itertools
from types import SimpleNamespace

import pytest

from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.device import Compute
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.plan.member_plan import TRAIN_MEMBER
from lesionforge.pipeline.runs import probe
from lesionforge.pipeline.runs.forecast import Forecast, Pace
from lesionforge.pipeline.runs.run import Run
from tests.support import TINY_CONFIG, lesionforge

RECIPE = Recipe(model="any", steps=570, checks=1, views=1)


def member(name, *after):
    return Task(name, TRAIN_MEMBER, {}, {"recipe": RECIPE}, after=after)


@pytest.mark.parametrize(("workers", "minutes"), [(1, 3), (2, 2), (9, 2)])
def test_the_forecast_counts_workers_and_waiting(workers, minutes):
    first = member("first")
    tasks = [first, member("second"), member("after the first", first)]
    forecast = Forecast({RECIPE: Pace(0.1, 0)}, {"train": 1, "val": 1, "test": 1}, workers)
    assert forecast.minutes(tasks) == pytest.approx(minutes)
    assert forecast.minutes(tasks, forecast.factor_for(tasks, 10)) == pytest.approx(10, rel=1e-3)


def test_the_probe_gives_the_time_of_one_step_of_either_loop(finished, monkeypatch):
    config, clock = Run.open(finished).config, itertools.count(0, 0.25)
    monkeypatch.setattr(probe, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    for loop in (config.gan, config.train.recipe_for("first")):
        assert probe.measure(loop, 32, Compute()).step_seconds == 0.25


@pytest.mark.parametrize("again", [[], ["--config", TINY_CONFIG]])
def test_a_budget_scales_the_steps_once_and_saves_them(run, monkeypatch, again):
    monkeypatch.setattr(probe, "measure", lambda *_: Pace(10, 0))
    command = "--out", run, "--set", "budget_minutes=5", "--set", "compute.workers=1"
    assert "About 5 min here" in lesionforge(*command).out
    config = Run.open(run).config
    assert (config.budget_minutes, config.compare.recipe.steps, config.train.recipe.steps) == (
        0,
        2,
        3,
    )
    monkeypatch.setattr(probe, "measure", lambda *_: Pace(1, 0))
    assert "Nothing to do" in lesionforge(*command, *again).out


def test_a_budget_that_nothing_fits_is_refused(run, monkeypatch):
    monkeypatch.setattr(probe, "measure", lambda *_: Pace(10, 10))
    assert "need at least" in lesionforge("--out", run, "--set", "budget_minutes=1").err
