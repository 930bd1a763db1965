"""All tasks of a run, in an order in which they can be done."""

from functools import cached_property
from pathlib import Path

from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.engine.tasks import Task, with_needs
from lesionforge.pipeline.plan.data_plan import DataPlan
from lesionforge.pipeline.plan.fold_plan import FoldPlan
from lesionforge.pipeline.plan.gate_plan import GatePlan
from lesionforge.pipeline.plan.members import in_fold
from lesionforge.pipeline.plan.result_plan import ResultPlan
from lesionforge.pipeline.plan.sizing import for_data
from lesionforge.pipeline.plan.supply import Fold
from lesionforge.pipeline.plan.training_plan import TrainingPlan
from lesionforge.pipeline.settings.config import Config


class Plan:
    """The steps depend on the split, and the arm on `compare`; plan again after each."""

    def __init__(self, config: Config, cache: Cache, drawn: Path, decisions: Path) -> None:
        self.data = DataPlan(config, config.data_path or drawn, cache)
        # Until the split is made again, the last one stands in for it.
        split = cache.entry(self.data.split) or cache.last_entry(self.data.split)
        self.sizes: dict[str, int] = read_json(split.folder / "sizes.json") if split else {}
        self.config = for_data(config, self.sizes["train"]) if split else config
        self.folds = {}
        for number in self.data.fold_numbers:
            train = self.data.split[f"{in_fold('train', number)}.json"]
            fold = Fold(number, self.config, train, self.data.real, self.data)
            self.folds[number] = FoldPlan(fold, decisions)
        self.training = TrainingPlan(self.config, self.data, self.folds, cache)
        self.results = ResultPlan(self.training, cache.folder.parent.name)
        self.first_fold = self.training.first_fold

    @cached_property
    def tasks(self) -> list[Task]:
        """Each after those it needs. Gated sources are early: their chains are the longest."""
        data, results = self.data, self.results
        return with_needs(
            [data.names, data.near_duplicates, *self.reviews, results.report, results.model]
        )

    @property
    def gates(self) -> list[GatePlan]:
        return [gate for fold in self.folds.values() for gate in fold.gates.values()]

    @property
    def reviews(self) -> list[Task]:
        return [gate.review for gate in self.gates]
