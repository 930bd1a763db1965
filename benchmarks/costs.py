"""The time and memory of a command, and of each stage inside a run."""

import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil

from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.stage_names import STAGES

_LOGGED = re.compile(r"^(\S+ \S+) (?:start  (.+?)(?:: .*)?|done   (.+) in \d+ s)$", re.MULTILINE)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        if not self.seconds:
            return "under 1 s"
        whole = self.seconds >= 10 or isinstance(self.seconds, int)
        digits = 0 if whole else 2 if self.seconds < 1 else 1
        return f"{self.seconds:,.{digits}f} s, {self.gigabytes:.1f} GB"


@dataclass(frozen=True)
class Trace:
    """The memory that a command's processes held over time, without the files that they map."""

    times: np.ndarray
    gigabytes: np.ndarray
    output: str

    @classmethod
    def of(cls, command: Sequence[object], folder: Path) -> Trace:
        samples = [(time.time(), 0)]
        with (log := folder / "output.txt").open("w") as output:
            process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                held = [each.memory_info() for each in [process, *process.children()]]
                samples.append((time.time(), sum(memory.rss - memory.shared for memory in held)))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.05 if len(samples) < 200 else 0.25)
        if process.returncode:
            raise subprocess.SubprocessError(log.read_text())
        times, held_bytes = np.array([*samples, (time.time(), 0)]).T
        return cls(times, held_bytes / 1e9, log.read_text())

    @property
    def cost(self) -> Cost:
        return Cost(self.times[-1] - self.times[0], self.gigabytes.max())

    def by_stage(self, run: Run) -> dict[str, Cost]:
        """Over the time in which a stage had a task running. Stages overlap."""
        stage_of = {task.name: task.stage for task in run.plan().tasks}
        running = {stage: np.zeros(len(self.times), bool) for stage in STAGES}
        starts = {}
        for moment, started, done in _LOGGED.findall(run.folder.log.read_text()):
            second = datetime.fromisoformat(moment).timestamp() + 0.5  # the log rounds down
            starts[started] = second
            if done in stage_of:
                running[stage_of[done]] |= (starts[done] <= self.times) & (self.times < second)
        lengths = np.diff(self.times, append=self.times[-1])
        return {
            stage: Cost(round(lengths[during].sum()), self.gigabytes[during].max(initial=0))
            for stage, during in running.items()
        }
