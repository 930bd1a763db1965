"""The tasks of a sweep: the run's sources and arms again, on a few of its training images."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lesionforge.data.balancing.sources import ARMS, Arm
from lesionforge.pipeline.engine.renaming import Renamer
from lesionforge.pipeline.engine.tasks import Operation, Output, Task, with_needs
from lesionforge.pipeline.plan.fold_plan import FoldPlan
from lesionforge.pipeline.plan.sizing import for_data
from lesionforge.pipeline.plan.training_plan import TrainingPlan
from lesionforge.pipeline.plan.whole_plan import Plan
from lesionforge.pipeline.settings.config import Config

DRAW_LESIONS = Operation(
    "stages.fewer_images:draw_lesions", stage="split", version=1, outputs=("train.json",)
)
TEST = "test split"


@dataclass(frozen=True)
class Draw:
    per_class: int
    number: int
    images: int
    """In all classes."""
    seeds: list[int]
    starved: str = ""


@dataclass(frozen=True)
class Trial:
    """One arm with one seed, on one draw."""

    draw: Draw
    arm: Arm
    seed: int
    training_set: Output
    outputs: dict[str, list[Output]]
    """For the test split and each outside set, the probabilities of each backbone."""


def trials(
    plan: Plan, config: Config, draw: Draw, ensemble: bool, decisions: Path
) -> Iterator[Trial]:
    """`config` is the run's before it was fitted to the size of the data."""
    whole, config = plan.first_fold.fold, _for_draw(config, draw)
    settings = {"per_class": draw.per_class, "draw": draw.number, "starved": draw.starved}
    drawn = Task("draw lesions", DRAW_LESIONS, {"train": whole.train}, settings)
    fold = FoldPlan(replace(whole, config=config, train=drawn["train.json"]), decisions)
    training = TrainingPlan(config, plan.data, {fold.number: fold}, plan.data.cache)
    members = training.trained if ensemble else training.compared

    shared = with_needs([plan.data.split, *(own.screened for own in plan.results.outside)])
    prefix = f"{draw.per_class} of {draw.starved or 'each class'}, draw {draw.number}"
    renamed = Renamer(prefix, {task.name for task in shared}).output
    for arm in config.compare.arms:
        for seed in draw.seeds:
            own = {m: task for m, task in members.items() if (m.arm, m.seed) == (arm, seed)}
            outputs = {TEST: [renamed(task["test.npy"]) for task in own.values()]}
            for outside in plan.results.outside:
                outputs[outside.name] = [renamed(outside.outputs(*item)) for item in own.items()]
            yield Trial(
                draw, arm, seed, renamed(fold.training_set(arm)["training_set.json"]), outputs
            )


def _for_draw(config: Config, draw: Draw) -> Config:
    """Imported images have no arm here: their generator cannot be made to forget the rest."""
    config = for_data(config, draw.images)
    arms = [arm for arm in config.compare.arms or ARMS if arm in ARMS]
    changes = {
        "compare": config.compare.model_copy(update={"arms": arms, "seeds": draw.seeds}),
        "train": config.train.model_copy(update={"arms": arms}),
    }
    return config.model_copy(update=changes | {"seeds": draw.seeds, "synthetic": {}})
