"""Runs the command in a process that is killed, or finds its disk full, at a chosen write."""

import errno
import multiprocessing
import os
import signal
import sys

from lesionforge.pipeline.stages import training_job
from lesionforge.pipeline.workers import local
from tests.support import InThisProcess, lesionforge

# Forked from a process that has the libraries loaded, a start takes no time.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        "lesionforge.pipeline.stages.members",
        "lesionforge.pipeline.stages.gate",
        "lesionforge.pipeline.stages.report",
        "imgaug.augmenters",
    ]
)


def until_fault(folder, stage, write=0, fault="kill"):
    """Continues the run to `stage`, and fails at its `write`th write. The exit code and writes."""
    writes = _CONTEXT.Value("i", 0, lock=False)
    process = _CONTEXT.Process(target=_work, args=(str(folder), stage, write, fault, writes))
    process.start()
    process.join()
    return process.exitcode, writes.value


def _work(folder, stage, write, fault, writes):
    def count(event, arguments):
        changes = event in ("os.rename", "shutil.rmtree") or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        )
        path = str(arguments[0]) if changes else ""
        # Progress is written by the clock, so it would make the moments differ from run to run.
        if path.startswith(folder) and not any(
            n in path for n in ("progress", "log", "publish", "gan_samples")
        ):
            writes.value += 1
            if fault == "kill" and writes.value == write:
                os.kill(os.getpid(), signal.SIGKILL)
            if fault == "full" and writes.value >= write and event == "open":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    local.Processes = InThisProcess
    training_job.SECONDS_BETWEEN_SAVES = 0
    sys.addaudithook(count)
    sys.exit(lesionforge("--out", folder, "--until", stage).status)
