"""A real Dask scheduler and workers, as processes on loopback and without dashboards."""

import json
import os
import subprocess
import sys
import time

import psutil
from distributed import Client

from tests.support import ROOT

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Cluster:
    def __init__(self, folder):
        self._folder, self._started = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def add_workers(self, count, *options, code=ROOT):
        total = len(self.client.nthreads()) + count
        options = [self.address, "--nthreads", "1", "--local-directory", self._folder, *options]
        workers = [self._start("worker", *options, code=code) for _ in range(count)]
        self.client.wait_for_workers(total, timeout=120)
        return workers

    def close(self):
        self.client.close()
        for process in self._started:
            if process.poll() is None:
                for each in [process, *process.children()]:
                    each.kill()
                process.wait()

    def _start(self, kind, *options, code=ROOT):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *options, *LOOPBACK]
        environment = os.environ | {"PYTHONPATH": str(code)}
        process = psutil.Popen(
            command, cwd=self._folder, env=environment, stderr=subprocess.DEVNULL
        )
        self._started.append(process)
        return process
