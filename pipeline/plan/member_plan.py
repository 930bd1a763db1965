"""A member's task, and the preprocessed images and frozen features that members share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lesionforge.data.balancing.sources import REAL, sources_with_stand_ins
from lesionforge.ensemble.settings import FeatureRecipe, Recipe
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.engine.tasks import Group, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.fold_plan import FoldPlan
from lesionforge.pipeline.plan.members import Member, in_fold
from lesionforge.pipeline.settings.config import Config

_SEEDS_A_FOLD = 1000
MEMBER_FILES = ("weights.safetensors", "val.npy", "test.npy", "curve.json", "summary.json")

TRAIN_MEMBER = Operation(
    "stages.members:train_member", stage="train", version=1, outputs=MEMBER_FILES
)
FIT_HEAD = Operation("stages.features:fit_head", stage="train", version=1, outputs=MEMBER_FILES)
PREPARE_POOL = Operation(
    "stages.features:prepare_pool", stage="train", version=1, outputs=("images.npy",)
)
EXTRACT_FEATURES = Operation(
    "stages.features:extract_features",
    stage="train",
    version=1,
    outputs=("features.npy", "body.safetensors", "cost.json"),
)


@dataclass
class MemberPlan:
    config: Config
    split: Task
    _shared: dict[object, Task] = field(default_factory=dict)

    def task(self, member: Member, fold: FoldPlan, recipe: Recipe | FeatureRecipe) -> Task:
        sources = [REAL, *(source.name for source in sources_with_stand_ins(member.arm))]
        pools = {source: self._prepared(fold, source, recipe.preprocess) for source in sources}
        inputs: Inputs = {
            "training set": fold.training_set(member.arm)["training_set.json"],
            "val": fold.val,
            "test images": self.split["test_images.json"],
        }
        seed = member.seed + _SEEDS_A_FOLD * fold.number  # so that folds repeat independently
        if isinstance(recipe, Recipe):
            settings = {"recipe": recipe, "augment": self.config.augment, "seed": seed}
            settings |= self.config.compute.arithmetic
            inputs["pools"] = dict(pools)
            return Task(member.name, TRAIN_MEMBER.in_stage(member.stage), inputs, settings)
        frozen: Group = {}
        for number, backbone in enumerate(recipe.backbones):
            for source, pool in pools.items():
                features = self._features(pool, backbone, recipe.size)
                frozen[f"{source} {number}"] = features["features.npy"]
                frozen.setdefault(f"body {number}", features["body.safetensors"])
                frozen.setdefault(f"cost {number}", features["cost.json"].outside_key())
        inputs["frozen"] = frozen
        return Task(member.name, FIT_HEAD, inputs, {"member": recipe, "seed": seed})

    def _prepared(self, fold: FoldPlan, source: str, steps: Sequence[str]) -> Output:
        pool = fold.pool(source)
        if not steps:
            return pool
        name = in_fold(
            f"{' + '.join(steps)} on {source} images", 0 if source == REAL else fold.number
        )
        inputs: Inputs = {"images": pool.task["images.npy"]}
        task = Task(name, PREPARE_POOL.in_stage(self._stage), inputs, {"steps": steps})
        return self._shared.setdefault(name, task)["images.npy"]

    def _features(self, pool: Output, backbone: Backbone, size: int) -> Task:
        start = "" if backbone.weights == "pretrained" else f" ({Path(backbone.weights).name})"
        name = f"features of {backbone.model}{start} at {size} px, after {pool.task.name}"
        inputs: Inputs = {"images": pool.task["images.npy"]}
        settings = {"frozen": backbone, "size": size, **self.config.compute.arithmetic}
        task = Task(name, EXTRACT_FEATURES, inputs, settings)
        return self._shared.setdefault((name, backbone), task)

    @property
    def _stage(self) -> str:
        return "compare" if self.config.compare.recipe.preprocess else "train"
