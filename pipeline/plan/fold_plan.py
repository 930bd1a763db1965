"""The sources, gates and training sets of one training split."""

from pathlib import Path

from lesionforge.data.balancing.sources import (
    ADDED_SOURCES,
    REAL,
    UNBALANCED_ARM,
    Arm,
    sources_with_stand_ins,
)
from lesionforge.pipeline.engine.tasks import Group, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.data_plan import DataPlan
from lesionforge.pipeline.plan.gate_plan import GatePlan
from lesionforge.pipeline.plan.members import in_fold
from lesionforge.pipeline.plan.supply import Fold, module_of
from lesionforge.pipeline.settings.config import Config

CLASS_MIX = ("power", "count", "drop_majority", "max_images")
"""The settings of `balance` that all balanced arms share."""

WEIGH_IMAGES = Operation(
    "stages.arms:weigh_images", stage="compare", version=1, outputs=("training_set.json",)
)


class FoldPlan:
    def __init__(self, number: int, config: Config, data: DataPlan, decisions: Path) -> None:
        train, self.val = (data.split[f"{in_fold(part, number)}.json"] for part in ("train", "val"))
        self.number, self.fold = number, Fold(number, config, train, data.real)
        self.supplies = {s.name: module_of(s).supply(self.fold) for s in ADDED_SOURCES}
        self.gates = {
            source.name: GatePlan(self.fold, source, self.supplies[source.name], decisions)
            for source in config.gated_sources
        }
        self._training_sets: dict[Arm, Task] = {}

    def pool(self, source: str) -> Output:
        return self.fold.real if source == REAL else self.supplies[source].images.outside_key()

    def training_set(self, arm: Arm) -> Task:
        if arm not in self._training_sets:
            self._training_sets[arm] = self._weighing(arm)
        return self._training_sets[arm]

    def _weighing(self, arm: Arm) -> Task:
        config, used = self.fold.config, set(() if arm == UNBALANCED_ARM else CLASS_MIX)
        added: Group = {}
        for source in sources_with_stand_ins(arm):
            used |= source.balance_settings
            if gate := self.gates.get(source.name):
                added[gate.own("kept")] = gate.kept["kept.json"]
            else:
                added[source.name] = self.supplies[source.name].table
        inputs: Inputs = {"train": self.fold.train, "added": added}
        settings = {"arm": arm, "balance": config.balance.model_dump(include=used)}
        operation = WEIGH_IMAGES if arm in config.compare.arms else WEIGH_IMAGES.in_stage("train")
        return self.fold.task(f"training set {arm}", operation, inputs, settings)
