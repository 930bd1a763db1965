import os
import shutil
import socket
import subprocess
import sys

import psutil
import pytest

from lesionforge.pipeline.engine.storage import read_notes
from lesionforge.pipeline.settings.machine import cores
from lesionforge.pipeline.workers import cluster as cluster_module
from tests.pipeline.workers.clusters import Cluster, has_ended, wait_until
from tests.support import ROOT, TINY_CONFIG, cached, lesionforge

ONE_LONG_MEMBER = ["--set", "train.per_backbone.first.steps=400", "--until", "ensemble"]

# Loaded by a worker's processes: a checkpoint at every step, and a list of the steps.
WATCH = """
import sys
if "--process-name" in sys.argv:
    from lesionforge.pipeline.stages import training_job
    training_job.SECONDS_BETWEEN_SAVES = 0
    save = training_job.Checkpoints.__call__
    def save_and_note(self, done, total, state):
        save(self, done, total, state)
        with open("steps.txt", "a") as file:
            print(total, done, __import__("os").getpid(), file=file)
    training_job.Checkpoints.__call__ = save_and_note
"""


@pytest.fixture
def cluster(tmp_path):
    (folder := tmp_path / "cluster").mkdir()
    started = Cluster(folder)
    yield started
    started.close()


@pytest.fixture
def training(cluster, run, tmp_path):
    """A command whose long member is well under way, with its workers and the steps so far."""
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    workers = cluster.add_workers(2, "--no-nanny", code=f"{ROOT}{os.pathsep}{tmp_path}")
    command = [sys.executable, ROOT / "run_pipeline.py", "--out", run, *ONE_LONG_MEMBER]

    def steps():
        log = tmp_path / "cluster/steps.txt"
        rows = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
        return [(int(done), int(pid)) for total, done, pid in rows if total == "400"]

    with subprocess.Popen([*command, "--scheduler", cluster.address], stderr=-1, text=True) as ours:
        wait_until(lambda: len(steps()) > 30)
        yield ours, workers, steps
        ours.kill()


def test_a_cluster_gives_the_results_of_a_local_run(cluster, drawn, finished, tmp_path):
    nannies = cluster.add_workers(1) + cluster.add_workers(1, "--nthreads", "2")
    command = "--data", drawn, "--config", TINY_CONFIG, "--out", tmp_path / "run"
    outcome = lesionforge(*command, "--scheduler", cluster.address)
    assert (outcome.status, outcome.err) == (0, "")
    assert "3 at a time" in outcome.out

    def results(run):
        """Without what holds a duration."""
        entries = {n: e for n, e in cached(run).items() if n not in ("report", "model")}
        return {
            (n, f): d
            for n, e in entries.items()
            for f, d in e.digests.items()
            if f != "summary.json"
        }

    assert results(tmp_path / "run") == results(finished)
    assert (tmp_path / "run/report.html").exists()
    for worker in cluster.client.run(os.getpid).values():
        assert not [
            c for c in psutil.Process(worker).children() if "--process-name" in str(c.cmdline())
        ]
    assert all(nanny.poll() is None for nanny in nannies)


def test_a_worker_killed_during_a_member_loses_nothing(training, run, finished, tmp_path):
    command, _, steps = training
    psutil.Process(steps()[-1][1]).kill()  # the task's own process, and then a whole worker
    wait_until(lambda: len({pid for _, pid in steps()}) == 2)
    psutil.Process(steps()[-1][1]).parent().kill()
    assert command.wait() == 0
    assert len({pid for _, pid in steps()}) == 3
    assert len(steps()) == len({done for done, _ in steps()})

    unbroken = shutil.copytree(finished, tmp_path / "unbroken")
    assert lesionforge("--out", unbroken, *ONE_LONG_MEMBER).status == 0
    assert (run / "predictions.csv").read_text() == (unbroken / "predictions.csv").read_text()


@pytest.mark.parametrize("lost", ["command", "scheduler"])
def test_no_task_outlives_its_command_or_its_scheduler(training, cluster, run, lost):
    command, _, steps = training
    process = psutil.Process(steps()[-1][1])
    (command if lost == "command" else cluster.scheduler).kill()
    wait_until(lambda: has_ended(process))
    error = command.communicate()[1]
    assert ("no longer answers" in error) == (lost == "scheduler")
    assert "Traceback" not in error
    (progress,) = run.glob("cache/train_member-*.partial/progress.json")
    assert read_notes(progress)["done"] < 400
    assert "resumes where it stopped" in lesionforge("status", run).out


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs between processes")
@pytest.mark.parametrize("hidden", ["run", "data"])
def test_a_worker_that_cannot_see_the_run_or_the_data_is_named(
    cluster, drawn, tmp_path, monkeypatch, hidden
):
    cluster.add_workers(1)
    paths = {"data": shutil.copytree(drawn, tmp_path / "data"), "run": tmp_path / "run"}
    # To the worker, which has another current folder, this is a place that does not exist.
    monkeypatch.chdir(tmp_path)
    resolve, own = type(tmp_path).resolve, type(tmp_path)("/proc/self/cwd", hidden)
    monkeypatch.setattr(
        type(tmp_path), "resolve", lambda p: own if (r := resolve(p)) == paths[hidden] else r
    )
    command = "--data", paths["data"], "--config", TINY_CONFIG, "--out", paths["run"]
    outcome = lesionforge(*command, "--scheduler", cluster.address)
    (worker,) = cluster.client.nthreads()
    assert outcome.status == 2
    assert f"The worker {worker} on {socket.gethostname()} cannot see" in outcome.err
    assert f"{own}.\n" in outcome.err


def test_a_worker_with_other_code_is_refused_and_the_checkpoint_stays(cluster, run, monkeypatch):
    cluster.add_workers(1)
    entry = cached(run)["report"].folder
    (kept := entry.rename(entry.with_suffix(".partial")) / "checkpoint.safetensors").touch()
    monkeypatch.setattr(cluster_module, "code_digest", lambda: "another")
    outcome = lesionforge("--out", run, "--scheduler", cluster.address)
    assert (outcome.status, "another version of lesionforge" in outcome.err) == (2, True)
    assert kept.exists()


def test_an_address_without_a_scheduler_is_a_clear_error(run, monkeypatch):
    monkeypatch.setattr(cluster_module, "_SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        outcome = lesionforge("--out", run, "--scheduler", address)
    assert (outcome.status, "No Dask scheduler answers" in outcome.err) == (2, True)


def test_dask_forgets_a_finished_task_so_that_it_never_runs_again(cluster):
    cluster.add_workers(1)
    with cluster_module.cluster_workers(cluster.address) as workers:
        held = workers.submit(cores)
        assert held.result() == cores()
        wait_until(lambda: not cluster.client.who_has(), seconds=30)
