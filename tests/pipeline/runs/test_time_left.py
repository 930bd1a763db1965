from types import SimpleNamespace

import pytest

from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.backbones import load_body
from lesionforge.nets.effort import effort_per_pixel
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json
from lesionforge.pipeline.engine.tasks import Task
from lesionforge.pipeline.plan.member_plan import TRAIN_MEMBER
from lesionforge.pipeline.runs import time_left

SMALL, LARGE = (
    Task(name, TRAIN_MEMBER, {}, {"recipe": Recipe(model=name, steps=600)})
    for name in ("small", "large")
)


@pytest.fixture
def look(tmp_path, monkeypatch):
    """At a given second, the first of `todo` has done so many steps. Returns what is said."""
    said, clock, job = [], SimpleNamespace(), Job(tmp_path, 1, "cpu")
    monkeypatch.setattr(time_left, "time", clock)
    images = dict.fromkeys(["train", "val", "test"], 0)
    estimate = time_left.TimeLeft({"small": 1, "large": 3}, images, 1, said.append)

    def at(second, steps, todo=(SMALL, LARGE)):
        said.clear()
        clock.monotonic = lambda: second
        write_json(job.progress_file, {"done": steps, "total": 600, "phase": ""})
        estimate.watch(todo, {todo[0].name: job})
        return " ".join(said)

    return at


def test_the_first_steps_give_an_estimate_that_covers_what_has_not_started(look):
    assert look(0, 3) == look(2, 5) == ""
    assert look(10, 13).startswith("About 40 min left")


def test_slow_first_steps_do_not_count_towards_the_pace(look):
    assert look(0, 1) == look(20, 2) == look(40, 3) == ""
    assert look(50, 13).startswith("About 40 min left")


def test_the_estimate_is_repeated_only_when_the_real_pace_changes_it(look):
    look(3, 3), look(10, 10)
    assert look(300, 300) == look(600, 3, [LARGE]) == ""
    assert look(660, 13, [LARGE]).startswith("About 59 min left")


def test_effort_ranks_networks_by_their_work():
    efforts = [
        effort_per_pixel(load_body(Backbone(model=name, weights="random"), 64), 64, "cpu")
        for name in ("mobilenetv3_small", "mobilenetv2", "resnet50")
    ]
    assert efforts == sorted(efforts)
    assert efforts[-1] * 224**2 == pytest.approx(4.1e9 + 100 * 32e6, rel=0.1)
