"""The tasks that stand between a gated source's samples and training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from lesionforge.data.balancing.sources import ADDED_SOURCES, ImageSource
from lesionforge.pipeline.engine.tasks import Inputs, Operation, Task
from lesionforge.pipeline.plan.supply import Fold, Supply, public_folder_of

JUDGE_SAMPLES = Operation(
    "stages.gate:judge_samples",
    stage="gate",
    version=1,
    outputs=("scores.json", "verdicts.json"),
    takes_all_cores=True,
)
KEEP_SAMPLES = Operation(
    "stages.review:keep_samples",
    stage="gate",
    version=1,
    outputs=("kept.json", "verdicts.json", "decisions.json"),
)
WRITE_REVIEW_PAGE = Operation("stages.review:write_page", stage="gate", version=2)


@dataclass
class GatePlan:
    fold: Fold
    source: ImageSource
    supplies: Mapping[str, Supply]
    decisions: Path

    @property
    def supply(self) -> Supply:
        return self.supplies[self.source.name]

    @cached_property
    def judged(self) -> Task:
        inputs = self.fold.real_training | {"samples": self.supply.table} | self._pool
        settings = {"gate": self.fold.config.gate, **self.fold.config.compute.arithmetic}
        return self._task("judge samples", JUDGE_SAMPLES, inputs, settings)

    @cached_property
    def kept(self) -> Task:
        inputs = self._opinions | {"decisions": self.decisions}
        return self._task("keep samples", KEEP_SAMPLES, inputs, {})

    @cached_property
    def review(self) -> Task:
        inputs = self._opinions | self._pool
        inputs |= {
            "real": self.fold.real,
            "decided": self.kept["decisions.json"],
            "decisions": self.decisions,
            "history": self.supply.history,
            "train": self.fold.train,
        }
        if stand_in := self.supplies.get(self.source.stand_in):
            inputs |= {"stand in": stand_in.table, "stand in pool": stand_in.images.outside_key()}
        settings = {"drawn": not self.fold.config.data, "source": self.source.name}
        return self._task("review page", WRITE_REVIEW_PAGE, inputs, settings)

    def own(self, name: str) -> str:
        """The first gated source has the plain names. Any other's say whose they are."""
        return name if self._is_first else f"{name} of {self.source.name}"

    @property
    def _is_first(self) -> bool:
        return self.source == next(source for source in ADDED_SOURCES if source.gated)

    @property
    def _pool(self) -> Inputs:
        return {"pool": self.supply.images.outside_key()}

    @property
    def _opinions(self) -> Inputs:
        return {"scores": self.judged["scores.json"], "verdicts": self.judged["verdicts.json"]}

    def _task(
        self, name: str, operation: Operation, inputs: Inputs, settings: Mapping[str, Any]
    ) -> Task:
        task = self.fold.task(self.own(name), operation, inputs, settings)
        if self._is_first:
            return task
        folder = PurePosixPath(task.public_folder, public_folder_of(self.source))
        return replace(task, public_folder=str(folder))
