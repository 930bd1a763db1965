"""The stages as tasks: what each reads, which settings are its own, and its version."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from data.settings import CONTROL, Arm
from pipeline.cache import Cache
from pipeline.config import Config
from pipeline.data_plan import DataPlan
from pipeline.fold_plan import FoldPlan
from pipeline.member_plan import MemberPlan
from pipeline.members import Member, in_fold
from pipeline.resolve import PATH_KEYS
from pipeline.run_folder import RunFolder
from pipeline.sizing import for_data
from pipeline.storage import read_json
from pipeline.tasks import Inputs, Task

Members = dict[Member, Task]


class Plan:
    """The steps depend on the split, and the arm on `compare`; plan again after each."""

    def __init__(self, config: Config, run: RunFolder, cache: Cache) -> None:
        self._cache, self.data = cache, DataPlan(config, config.data_path or run.drawn)
        self._split = self.data.split
        split = cache.entry(self._split)
        self.sizes: dict[str, int] = read_json(split.folder / "sizes.json") if split else {}
        self.config = for_data(config, self.sizes["train"]) if split else config
        self.folds = {
            number: FoldPlan(number, self.config, self.data, run.decisions)
            for number in range(1, config.split.folds + 1) or [0]
        }
        self._members = MemberPlan(self.config, self._split)
        self.first_fold = next(iter(self.folds.values()))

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
            self.report,
            self.model,
        ]:
            add(task)
        return list(ordered)

    @property
    def reviews(self) -> list[Task]:
        arms = [*self.config.compare.arms, *self.config.train.arms]
        return [fold.review for fold in self.folds.values() if any("gan" in arm for arm in arms)]

    @cached_property
    def compared(self) -> Members:
        compare = self.config.compare
        members = [
            Member("compare", compare.recipe.model, arm, seed, fold)
            for arm in compare.arms
            for seed in compare.seeds
            for fold in self.folds
        ]
        return {m: self._members.task(m, self.folds[m.fold], compare.recipe) for m in members}

    @cached_property
    def choice(self) -> Task:
        inputs = self._results(self.compared, "val.npy") | self._parts("val")
        settings = {"members": list(self.compared)}
        return Task("choose arm", "compare", "stages.arms:choose", 1, inputs, settings)

    @cached_property
    def chosen_arm(self) -> Arm | None:
        entry = self._cache.entry(self.choice)
        return read_json(entry.folder / "choice.json")["arm"] if entry else None

    @cached_property
    def trained(self) -> Members:
        train = self.config.train
        # Until the choice is made, the control stands in for it.
        arms = [self.chosen_arm or CONTROL if arm == "chosen" else arm for arm in train.arms]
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

    @cached_property
    def shortcuts(self) -> dict[Arm, Task]:
        """Of each arm: on the cheap backbone, or else on the last of the ensemble."""
        last = self.config.train.backbones[-1]
        checked = self.compared or {m: t for m, t in self.trained.items() if m.backbone == last}
        tasks = {}
        for arm in dict.fromkeys(member.arm for member in checked):
            members = {member: task for member, task in checked.items() if member.arm == arm}
            inputs = self._results(members, "weights.safetensors", "test.npy")
            inputs |= self._parts("test") | {"real": self.data.real}
            settings = {"members": list(members), "bank": self.config.bank}
            settings |= {"gan_size": self.config.gan.size, **self.config.compute.arithmetic}
            function = "stages.shortcuts:check_shortcuts"
            tasks[arm] = Task(f"shortcuts {arm}", "train", function, 1, inputs, settings)
        return tasks

    @cached_property
    def novelty(self) -> Task:
        inputs = self.first_fold.real_training | self._parts("test_images")
        inputs["val"] = self.first_fold.val
        settings = {"backbone": self.config.gate.judge, **self.config.compute.arithmetic}
        return Task("usual images", "train", "stages.model:fit_novelty", 1, inputs, settings)

    @cached_property
    def ensemble(self) -> Task:
        inputs = self._results(self.trained, "val.npy", "test.npy") | self._parts("val", "test")
        inputs["malignant"] = self.data.names["malignant.json"]
        settings = {"members": list(self.trained), "final_arm": self.final_arm}
        settings |= self.config.model_dump(include={"decision", "sensitivity"})
        function = "stages.ensemble:combine"
        return Task("ensemble", "ensemble", function, 3, inputs, settings, after=(self.choice,))

    @cached_property
    def mistakes(self) -> Task:
        inputs = self._final("weights.safetensors", "test.npy") | {"real": self.data.real}
        settings = {"members": self._final_members, "count": self.config.report.mistakes}
        return Task("mistakes", "ensemble", "stages.model:picture_mistakes", 1, inputs, settings)

    @cached_property
    def model(self) -> Task:
        inputs = self._final("weights.safetensors", "test.npy", "summary.json") | {
            "usable": self._split["usable.json"],
            "findings": self.data.screened["findings.json"],
            "split warnings": self._split["warnings.json"],
            "hashes": self.data.near_duplicates["hashes.npy"],
            "novelty": self.novelty["novelty.safetensors"],
        }
        settings = {"members": self._final_members, "drawn": not self.config.data}
        settings |= self.config.model_dump(include={"image_size", "licence"})
        settings["precision"] = self.config.compute.precision
        return Task("model", "ensemble", "stages.model:describe_model", 2, inputs, settings)

    @cached_property
    def report(self) -> Task:
        members = self.compared | self.trained | self.variants
        inputs = self._results(members, "val.npy", "test.npy", "curve.json", "summary.json") | {
            **self._parts("usable", "val", "test", "test_facts"),
            **{f"shortcuts {arm}": task["shortcuts.json"] for arm, task in self.shortcuts.items()},
            "findings": self.data.screened["findings.json"],
            "subgroups": self.data.names["subgroups.json"],
            "near duplicates": self.data.near_duplicates["findings.json"],
            "choice": self.choice["choice.json"],
            "deciders": self.ensemble["deciders.json"],
            "strangeness": self.novelty["test.npy"],
            "split warnings": self._split["warnings.json"],
            "real": self.data.real,
            "mistakes": self.mistakes["mistakes.json"],
        }
        for number, fold in self.folds.items() if self.reviews else ():
            inputs[in_fold("verdicts", number)] = fold.kept["verdicts.json"]
        shown = self.config.model_dump(exclude={*PATH_KEYS, "compute"})
        settings = {
            "members": list(members),
            "final_arm": self.final_arm,
            "drawn": not self.config.data,
            "preprocess": self._preprocessing,
            "settings": _without_paths(shown | self.config.compute.arithmetic),
        }
        return Task("report", "report", "report.run_report:write_report", 3, inputs, settings)

    @property
    def _preprocessing(self) -> list[str]:
        """The most steps that any member gets."""
        members = [*self.trained, *self.variants]
        recipes = [self.config.train.recipe_for(m.backbone, m.variant) for m in members]
        return list(max(recipes, key=lambda recipe: len(recipe.preprocess)).preprocess)

    @property
    def _final_members(self) -> list[Member]:
        return [member for member in self.trained if member.arm == self.final_arm]

    def _trained(self, member: Member) -> Task:
        train = self.config.train
        recipe = train.recipe_for(member.backbone, member.variant)
        task = self._members.task(member, self.folds[member.fold], recipe)
        return replace(task, after=() if member.arm in train.arms else (self.choice,))

    def _final(self, *files: str) -> Inputs:
        members = {member: self.trained[member] for member in self._final_members}
        deciders: Inputs = {"deciders": self.ensemble["deciders.json"]}
        return self._results(members, *files) | self._parts("test") | deciders

    def _parts(self, *names: str) -> Inputs:
        return {name: self._split[f"{name}.json"] for name in names}

    def _results(self, members: Members, *files: str) -> Inputs:
        """The members' files as `<member> <file>`, and their training sets."""
        inputs: Inputs = {}
        for member, task in members.items():
            inputs[member.training_set] = task.inputs["training set"]
            inputs |= {f"{member.name} {file}": task[file] for file in files}
            if "weights.safetensors" in files:
                inputs |= {f"{member.name} {n}": s for n, s in task.inputs.items() if "body" in n}
        return inputs


def _without_paths(settings: dict[str, object]) -> dict[str, object]:
    def tidy(key: str, value: object) -> object:
        if isinstance(value, dict):
            return _without_paths(value)
        return Path(str(value)).name if key == "weights" else value

    return {key: tidy(key, value) for key, value in settings.items()}
