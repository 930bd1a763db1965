import contextlib
import io
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.sources.drawn import draw_lesion
from lesionforge.nets.checkpoints import copy_of
from lesionforge.pipeline.cli import main
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.stage_names import STAGES

ROOT = Path(__file__).parents[1]
TINY_CONFIG = ROOT / "tests" / "tiny.toml"
PACKAGES = ("data", "ensemble", "gan", "nets", "pipeline")
COUNTS = {"drawn_mole": 50, "drawn_ragged": 20, "drawn_red": 15}


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def started(self):
        """Each task that ran, with its reason."""
        return dict(re.findall(r"^start  (.+?)(?:: (.*))?$", self.out, re.MULTILINE))

    @property
    def trained(self):
        return {name for name in self.started if re.match(r"(compare|train) ", name)}


class InThisProcess:
    """In place of worker processes, which take seconds to import torch."""

    def __init__(self):
        self._thread = ThreadPoolExecutor(1)

    def submit(self, work):
        return self._thread.submit(work)

    def stop(self):
        self._thread.submit(int).result()


def lesionforge(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def copy_of_the_code(folder):
    for name in ("lesionforge", *PACKAGES):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "run_pipeline.py"):
        shutil.copy(ROOT / name, folder)
    return folder


def read_csv(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def cached(folder, stages=STAGES):
    """Each finished task's cache entry, by name."""
    run = Run.open(folder)
    tasks = [task for task in run.plan().tasks if task.stage in stages]
    return {task.name: entry for task in tasks if (entry := run.cache.entry(task))}


def lesions(counts, size=32, first_seed=0):
    """Drawn images and their class numbers."""
    images = [
        draw_lesion(label, first_seed + number, size=size)
        for label, count in counts.items()
        for number in range(count)
    ]
    return np.stack(images), np.repeat(np.arange(len(counts)), list(counts.values()))


class Interrupt(Exception):
    pass


def stop_at(step, saved, total=None):
    """An `OnStep` that fills `saved` at `step` and then breaks off."""

    def on_step(done, steps, state):
        if done >= step and total in (None, steps):
            saved.update(copy_of(state()))
            raise Interrupt

    return on_step
