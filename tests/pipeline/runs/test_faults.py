import random
import shutil
import signal

import pytest

from lesionforge.pipeline.settings.stage_names import STAGES
from tests.pipeline.runs.faults import until_fault
from tests.support import cached, lesionforge

MOMENTS = list(enumerate(STAGES[number % len(STAGES)] for number in range(20)))


@pytest.fixture(scope="module")
def before(finished, tmp_path_factory):
    """For a stage: a copy of the run as it stood before it, and how many writes it makes."""
    writes = {}

    def copy(stage, folder):
        shutil.copytree(finished, folder)
        for entry in cached(folder, STAGES[STAGES.index(stage) :]).values():
            shutil.rmtree(entry.folder, ignore_errors=True)
        (folder / "predictions.csv").unlink()
        return folder

    def prepare(stage, folder):
        if stage not in writes:
            unbroken = copy(stage, tmp_path_factory.mktemp(stage) / "run")
            status, writes[stage] = until_fault(unbroken, stage)
            assert status == 0
        return copy(stage, folder), writes[stage]

    return prepare


def assert_finishes_as_if_unbroken(run, finished, stage):
    last = "report" if stage == "report" else "ensemble"
    assert lesionforge("--out", run, "--until", last).status == 0
    assert (run / "predictions.csv").read_text() == (finished / "predictions.csv").read_text()
    assert not list(run.rglob("*.edited-*"))


@pytest.mark.parametrize(("seed", "stage"), MOMENTS)
def test_a_run_that_was_killed_finishes_as_if_unbroken(before, finished, tmp_path, seed, stage):
    run, writes = before(stage, tmp_path / "run")
    assert until_fault(run, stage, random.Random(seed).randint(1, writes))[0] == -signal.SIGKILL
    assert_finishes_as_if_unbroken(run, finished, stage)


@pytest.mark.parametrize("stage", ["ingest", "train"])
def test_a_run_whose_disk_was_full_finishes_as_if_unbroken(before, finished, tmp_path, stage):
    run, writes = before(stage, tmp_path / "run")
    assert until_fault(run, stage, writes // 2, fault="full")[0] == 1
    assert_finishes_as_if_unbroken(run, finished, stage)
