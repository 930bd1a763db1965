"""Which members a run trains: those that compare the arms, the choice, and the ensemble's."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from lesionforge.data.balancing.sources import CONTROL, Arm
from lesionforge.pipeline.engine.cache import Cache, Entry
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.engine.tasks import Group, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.data_plan import DataPlan
from lesionforge.pipeline.plan.fold_plan import FoldPlan
from lesionforge.pipeline.plan.member_plan import MemberPlan
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.settings.config import CHOSEN, Config

Members = dict[Member, Task]

CHOOSE_ARM = Operation("stages.arms:choose", stage="compare", version=1, outputs=("choice.json",))
CHANGE_CAMERAS = Operation(
    "stages.other_cameras:change_cameras", stage="compare", version=1, outputs=("images.npy",)
)
PREDICT_POOL = Operation(
    "stages.pool_outputs:predict_pool", stage="compare", version=1, outputs=("outputs.npy",)
)


class TrainingPlan:
    def __init__(
        self, config: Config, data: DataPlan, folds: Mapping[int, FoldPlan], cache: Cache
    ) -> None:
        self.config, self.data, self.folds, self._cache = config, data, folds, cache
        self.first_fold = next(iter(folds.values()))
        self._members = MemberPlan(config, data.split)

    @cached_property
    def compared(self) -> Members:
        compare = self.config.compare
        members = [
            Member("compare", compare.recipe.model, arm, seed, fold)
            for arm in self.config.compared_arms
            for seed in compare.seeds
            for fold in self.folds
        ]
        return {m: self._members.task(m, self.folds[m.fold], compare.recipe) for m in members}

    @cached_property
    def choice(self) -> Task:
        inputs = files_of(self.compared, "val.npy") | self.data.parts("val")
        if self.compared and (imported := self.first_fold.imported):
            inputs["imported"] = imported
        if self.config.compare.other_cameras:
            inputs["other_cameras"] = self._outputs_under_other_cameras()
        settings = {"members": list(self.compared)}
        return Task("choose arm", CHOOSE_ARM, inputs, settings, changes_plan=True)

    @cached_property
    def chosen_arm(self) -> Arm | None:
        return _arm_in(self._cache.entry(self.choice))

    @cached_property
    def _expected_arm(self) -> Arm:
        """Until the choice is made, the last one stands in for it, or else the control."""
        last = _arm_in(self._cache.last_entry(self.choice))
        return self.chosen_arm or (last if last and last in self.config.compared_arms else CONTROL)

    @cached_property
    def trained(self) -> Members:
        train = self.config.train
        arms = [self._expected_arm if arm == CHOSEN else arm for arm in train.arms]
        members = [
            Member("train", backbone, arm, seed, fold)
            for backbone in train.backbones
            for arm in dict.fromkeys(arms)
            for seed in self.config.seeds
            for fold in self.folds
        ]
        return {member: self._trained(member) for member in members}

    @cached_property
    def variants(self) -> Members:
        train = self.config.train
        members = [
            replace(member, variant=variant)
            for member in self.trained
            for variant in train.variants
            if train.recipe_for(member.backbone, variant) != train.recipe_for(member.backbone)
        ]
        return {member: self._trained(member) for member in members}

    @cached_property
    def final_arm(self) -> Arm:
        arms = [member.arm for member in self.trained]
        return self.chosen_arm if self.chosen_arm in arms and self.chosen_arm else arms[-1]

    def prediction(self, name: str, member: Member, task: Task, pool: Output, **more: int) -> Task:
        inputs = files_of({member: task}, "weights.safetensors") | {"pool": pool}
        settings = {"member": member, **self.config.compute.arithmetic, **more}
        return Task(name, PREDICT_POOL, inputs, settings)

    def _outputs_under_other_cameras(self) -> Group:
        pools, outputs = {}, Group()
        for number, fold in self.folds.items():
            inputs: Inputs = {"val": fold.val, "real": self.data.real}
            pools[number] = fold.fold.task("other cameras", CHANGE_CAMERAS, inputs, {})
        for member, task in self.compared.items():
            pool = pools[member.fold]["images.npy"]
            predicted = self.prediction(f"other cameras for {member.name}", member, task, pool)
            outputs[f"{member.name} other cameras"] = predicted["outputs.npy"]
        return outputs

    def _trained(self, member: Member) -> Task:
        train = self.config.train
        recipe = train.recipe_for(member.backbone, member.variant)
        task = self._members.task(member, self.folds[member.fold], recipe)
        return replace(task, after=() if member.arm in train.arms else (self.choice,))


def _arm_in(choice: Entry | None) -> Arm | None:
    return read_json(choice.folder / "choice.json")["arm"] if choice else None


def files_of(members: Members, *files: str) -> Inputs:
    """The group that `MemberResults` reads: these files of each member, and its training set."""
    group: Group = {}
    for member, task in members.items():
        group[member.training_set] = task.sources["training set"]
        group |= {f"{member.name} {file}": task[file] for file in files}
        if "weights.safetensors" in files:
            bodies = {name: source for name, source in task.sources.items() if "body " in name}
            group |= {f"{member.name} {name}": source for name, source in bodies.items()}
    return {"member_files": group}
