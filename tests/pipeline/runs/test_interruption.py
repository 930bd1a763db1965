import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from lesionforge.pipeline.stages import training_job
from tests.support import ROOT, TINY_CONFIG, Interrupt, cached, lesionforge


@pytest.mark.parametrize(
    ("stage", "task"), [("gan", "train GAN"), ("train", "train first, resample, seed 0")]
)
def test_training_resumes_from_its_checkpoint(run, finished, monkeypatch, stage, task):
    steps, call = [], training_job.Checkpoints.__call__

    def count_and_stop(self, done, total, state):
        call(self, done, total, state)
        steps.append((done, total))
        if len(steps) == 4:
            raise Interrupt

    monkeypatch.setattr(training_job, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(training_job.Checkpoints, "__call__", count_and_stop)
    (cached(run)[task].folder / "contents.json").unlink()
    with pytest.raises(Interrupt):
        lesionforge("--out", run, "--until", stage)
    assert lesionforge("--out", run, "--until", stage).started[task] == "resumes where it stopped"
    assert len(steps) == len(set(steps))
    weights = [
        {n: d for n, d in cached(r)[task].digests.items() if "safetensors" in n}
        for r in (run, finished)
    ]
    assert weights[0] == weights[1]


def test_ctrl_c_a_kill_and_a_dead_worker_change_no_prediction(drawn, finished, tmp_path):
    """With real worker processes, against a run that had none."""
    command = [sys.executable, ROOT / "run_pipeline.py", "--data", drawn, "--config", TINY_CONFIG]
    command += ["--out", tmp_path / "run", "--set", "compute.workers=2"]

    def start(wait_for):
        # A suite that was started in the background would pass on its deafness to Ctrl-C.
        listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=listen
        )
        assert any(line.startswith(wait_for) for line in process.stdout)
        return process, psutil.Process(process.pid).children()

    process, _ = start("start  decode images")
    process.send_signal(signal.SIGINT)
    error = process.communicate()[1]
    assert (process.returncode, "Traceback" in error) == (130, False)

    process, workers = start("start  train GAN")
    process.kill()
    process.communicate()
    _, alive = psutil.wait_procs(workers, timeout=1)
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []

    process, workers = start("start  train first")
    next(worker for worker in workers if "--process-name" in " ".join(worker.cmdline())).kill()
    assert "A worker process died" in process.communicate()[1]

    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "start  compare" not in output
    assert (tmp_path / "run/predictions.csv").read_text() == (
        finished / "predictions.csv"
    ).read_text()
