"""What the benchmarks share."""

import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

from lesionforge.pipeline.runs.run import Run

COMMAND = [sys.executable, str(Path(__file__).parents[1] / "run_pipeline.py")]
Row = tuple[str, float, float]
"""The work, our seconds, and the peer's."""


@dataclass
class Bench:
    run: Run
    photos: Path
    scratch: Path

    @cached_property
    def images(self) -> pd.DataFrame:
        """The run's image files, with their class numbers and splits."""
        table = pd.read_csv(self.run.folder.path / "manifest.csv", dtype=str, keep_default_na=False)
        paths = [Path(self.run.config.data, path) for path in table["path"]]
        return table[["split"]].assign(path=paths, label=pd.factorize(table["label"], sort=True)[0])

    def command(self, out: str, *settings: str) -> list[object]:
        """The arguments of a new run on the same data and split."""
        changes = set_options(settings)
        return ["--config", self.run.folder.config_file, "--out", self.scratch / out, *changes]


def set_options(settings: Iterable[str]) -> list[str]:
    return [part for setting in settings for part in ("--set", setting)]


def seconds(work: Callable[[], object], trials: int = 1) -> float:
    return float(np.median(repeat(work, number=1, repeat=trials)))


def lesionforge(*arguments: object) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
