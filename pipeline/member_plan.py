"""A member's task, and the preprocessed images and frozen features that members share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from data.settings import CONTROL
from ensemble.settings import FeatureRecipe, Recipe
from nets.settings import Backbone
from pipeline.config import Config
from pipeline.fold_plan import FoldPlan
from pipeline.members import Member, in_fold
from pipeline.tasks import Inputs, Output, Task

_SEEDS_A_FOLD = 1000


@dataclass
class MemberPlan:
    config: Config
    split: Task
    _shared: dict[object, Task] = field(default_factory=dict)

    def task(self, member: Member, fold: FoldPlan, recipe: Recipe | FeatureRecipe) -> Task:
        fillers = {"none": [], CONTROL: [], "bank": ["bank"]}.get(member.arm, ["bank", "gan"])
        pools = {s: self._prepared(fold, s, recipe.preprocess) for s in ["real", *fillers]}
        inputs: Inputs = {
            "training set": fold.training_set(member.arm)["training_set.json"],
            "val": fold.val,
            "test images": self.split["test_images.json"],
        }
        seed = member.seed + _SEEDS_A_FOLD * fold.number  # so that folds repeat independently
        if isinstance(recipe, Recipe):
            settings = {"recipe": recipe, "augment": self.config.augment, "seed": seed}
            settings |= self.config.compute.arithmetic
            function = "stages.members:train_member"
            return Task(member.name, member.stage, function, 1, inputs | pools, settings)
        for number, backbone in enumerate(recipe.backbones):
            for source, pool in pools.items():
                features = self._features(pool, backbone, recipe.size)
                inputs[f"{source} {number}"] = features["features.npy"]
                inputs.setdefault(f"body {number}", features["body.safetensors"])
                inputs.setdefault(f"cost {number}", replace(features["cost.json"], in_key=False))
        function = "stages.features:fit_head"
        return Task(
            member.name, member.stage, function, 1, inputs, {"member": recipe, "seed": seed}
        )

    def _prepared(self, fold: FoldPlan, source: str, steps: Sequence[str]) -> Output:
        pool = fold.pool(source)
        if not steps:
            return pool
        name = in_fold(f"{' + '.join(steps)} on {source} images", pool.task.fold)
        inputs: Inputs = {"images": pool.task["images.npy"]}
        task = Task(name, self._stage, "stages.features:prepare_pool", 1, inputs, {"steps": steps})
        return self._shared.setdefault(name, task)["images.npy"]

    def _features(self, pool: Output, backbone: Backbone, size: int) -> Task:
        start = "" if backbone.weights == "pretrained" else f" ({Path(backbone.weights).name})"
        name = f"features of {backbone.model}{start} at {size} px, after {pool.task.name}"
        inputs: Inputs = {"images": pool.task["images.npy"]}
        settings = {"frozen": backbone, "size": size, **self.config.compute.arithmetic}
        task = Task(name, "train", "stages.features:extract_features", 1, inputs, settings)
        return self._shared.setdefault((name, backbone), task)

    @property
    def _stage(self) -> str:
        return "compare" if self.config.compare.recipe.preprocess else "train"
