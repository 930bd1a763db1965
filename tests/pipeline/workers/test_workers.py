import os
import time
from concurrent.futures import BrokenExecutor
from functools import partial
from unittest.mock import Mock, call

import pytest
import torch

from lesionforge.ensemble.settings import Recipe
from lesionforge.pipeline.runs import preflight
from lesionforge.pipeline.runs.preparation import warm_up
from lesionforge.pipeline.settings import machine
from lesionforge.pipeline.settings.config import ComputeSettings
from lesionforge.pipeline.settings.machine import Defaults
from lesionforge.pipeline.settings.resolve import resolve
from lesionforge.pipeline.stages.training_job import own_compute
from lesionforge.pipeline.workers import processes
from lesionforge.pipeline.workers.local import LocalWorkers
from tests.nets.gpus import mock_gpus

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


@pytest.mark.parametrize(
    ("at_once", "trains", "warmed"), [(4, True, 4), (4, False, 0), (2, True, 0)]
)
def test_only_spare_workers_import_torch_ahead_of_training(at_once, trains, warmed):
    workers = Mock(queues=False)
    task = Mock(settings={"recipe": Recipe(model="resnet18")} if trains else {})
    warm_up(workers, at_once, [task])
    assert workers.submit.call_args_list == [call(preflight.import_libraries)] * warmed


def test_a_dead_process_is_replaced(pool):
    assert isinstance(pool.submit(partial(os._exit, 1)).exception(), BrokenExecutor)
    assert pool.submit(OWN_NUMBER).result() == 0


@pytest.mark.parametrize(
    ("gigabytes", "cores", "taken"),
    [
        ([8, 16, 16], 2, [0, 1, 2]),
        ([80], 16, [0, 0, 0, 0]),
        ([80], 8, [0, 0]),
        ([40, 80], 64, [0, 1, 0, 1]),
    ],
)
def test_mocked_gpus_get_as_many_workers_as_fit(monkeypatch, gigabytes, cores, taken):
    chosen = []
    mock_gpus(monkeypatch, gigabytes)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(machine, "cores", lambda: cores)
    monkeypatch.setattr(machine, "_BYTES_PER_WORKER", 1)
    hardware = preflight.look_at_machine("auto")
    plain, shared = (
        LocalWorkers().side_by_side(ComputeSettings(threads=4, graphs=graphs), hardware.gpus)
        for graphs in (False, True)
    )
    assert plain == len(gigabytes)
    for number in range(shared):
        monkeypatch.setattr(processes, "own_number", number)
        own_compute(hardware.device, "float32", 1)
    assert chosen == taken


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
