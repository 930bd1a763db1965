"""The stages as tasks: what each reads, which settings are its own, and its version."""

from functools import cached_property

from pipeline.cache import Cache
from pipeline.config import Config
from pipeline.data_plan import DataPlan
from pipeline.fold_plan import FoldPlan
from pipeline.result_plan import ResultPlan
from pipeline.run_folder import RunFolder
from pipeline.sizing import for_data
from pipeline.storage import read_json
from pipeline.tasks import Task
from pipeline.training_plan import TrainingPlan


class Plan:
    """The steps depend on the split, and the arm on `compare`; plan again after each."""

    def __init__(self, config: Config, run: RunFolder, cache: Cache) -> None:
        self.data = DataPlan(config, config.data_path or run.drawn)
        split = cache.entry(self.data.split)
        self.sizes: dict[str, int] = read_json(split.folder / "sizes.json") if split else {}
        self.config = for_data(config, self.sizes["train"]) if split else config
        self.folds = {
            number: FoldPlan(number, self.config, self.data, run.decisions)
            for number in range(1, config.split.folds + 1) or [0]
        }
        self.training = TrainingPlan(self.config, self.data, self.folds, cache)
        self.results = ResultPlan(self.training)
        self.first_fold = self.training.first_fold

    @cached_property
    def tasks(self) -> list[Task]:
        """Each after those it needs. The GAN is early, because its chain is the longest."""
        ordered: dict[Task, None] = {}

        def add(task: Task) -> None:
            if task not in ordered:
                for need in task.needs:
                    add(need)
                ordered[task] = None

        for task in [
            self.data.names,
            self.data.near_duplicates,
            *self.reviews,
            self.results.report,
            self.results.model,
        ]:
            add(task)
        return list(ordered)

    @property
    def reviews(self) -> list[Task]:
        return [fold.review for fold in self.folds.values() if self.config.uses_gan]
