"""The sources, gates and training sets of one training split."""

from pathlib import Path

from lesionforge.data.balancing.sources import (
    REAL,
    UNBALANCED_ARM,
    Arm,
    source_named,
    source_names,
    sources_with_stand_ins,
)
from lesionforge.pipeline.engine.tasks import Group, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.gate_plan import GatePlan
from lesionforge.pipeline.plan.members import in_fold
from lesionforge.pipeline.plan.supply import Fold, module_of

CLASS_MIX = ("power", "count", "drop_majority", "max_images")
"""The settings of `balance` that all balanced arms share."""

WEIGH_IMAGES = Operation(
    "stages.arms:weigh_images", stage="compare", version=1, outputs=("training_set.json",)
)


class FoldPlan:
    def __init__(self, fold: Fold, decisions: Path) -> None:
        self.number, self.fold, config = fold.number, fold, fold.config
        self.val = fold.data.split[f"{in_fold('val', fold.number)}.json"]
        self.supplies = {
            name: module_of(source_named(name)).supply(fold, name)
            for name in source_names(config.synthetic)
            if name != REAL
        }
        self.gates = {
            source.name: GatePlan(fold, source, self.supplies, decisions)
            for source in config.gated_sources
        }
        self._training_sets: dict[Arm, Task] = {}

    @property
    def imported(self) -> Group:
        """The findings on each imported source, by its name."""
        return {
            f"{name} findings": own.findings for name, own in self.supplies.items() if own.findings
        }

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
        operation = WEIGH_IMAGES if arm in config.compared_arms else WEIGH_IMAGES.in_stage("train")
        return self.fold.task(f"training set {arm}", operation, inputs, settings)
