import os
import time
from concurrent.futures import BrokenExecutor
from functools import partial

import pytest
import torch

from lesionforge.pipeline.runs import preflight
from lesionforge.pipeline.settings.config import ComputeSettings
from lesionforge.pipeline.settings.machine import Defaults
from lesionforge.pipeline.settings.resolve import resolve
from lesionforge.pipeline.stages.training_job import own_compute
from lesionforge.pipeline.workers import processes
from lesionforge.pipeline.workers.local import LocalWorkers

OWN_NUMBER = partial(eval, f"__import__('sys').modules['{processes.__name__}'].own_number")


@pytest.fixture
def pool():
    started = processes.Processes()
    yield started
    started.stop()


def test_a_call_takes_the_lowest_free_process(pool):
    sleeping = pool.submit(partial(time.sleep, 600))
    assert [pool.submit(OWN_NUMBER).result() for _ in range(2)] == [1, 1]
    pool.stop(lambda last: last is sleeping)
    assert isinstance(sleeping.exception(), BrokenExecutor)
    assert pool.submit(OWN_NUMBER).result() == 0


def test_a_dead_process_is_replaced(pool):
    assert isinstance(pool.submit(partial(os._exit, 1)).exception(), BrokenExecutor)
    assert pool.submit(OWN_NUMBER).result() == 0


def test_each_of_three_mocked_gpus_gets_a_worker(monkeypatch):
    taken = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    device, gpus = preflight.check([], False, "auto")
    at_once = LocalWorkers().side_by_side(ComputeSettings(threads=1), gpus)
    for number in range(at_once):
        monkeypatch.setattr(processes, "own_number", number)
        own_compute(device, "float32", 1)
    assert taken == [0, 1, 2]


@pytest.mark.parametrize(("device", "preset"), [("auto", "full"), ("cpu", "cpu")])
def test_open_settings_suit_the_workers_machine(tmp_path, device, preset):
    def with_a_gpu(wanted):
        return Defaults("cpu" if wanted == "cpu" else "full", "bfloat16", 7)

    given = [f"compute.device={device}"]
    config = resolve(assignments=given, paths={"data": str(tmp_path)}, machine=with_a_gpu)
    assert (config.preset, config.compute.precision, config.compute.threads) == (
        preset,
        "bfloat16",
        7,
    )
