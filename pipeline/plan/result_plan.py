"""The tasks that follow from trained members: checks, the ensemble, the model and the report."""

from functools import cached_property
from pathlib import Path

from lesionforge.data.balancing.sources import ADDED_SOURCES, Arm
from lesionforge.pipeline.engine.tasks import Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.members import in_fold
from lesionforge.pipeline.plan.outside_plan import OutsidePlan
from lesionforge.pipeline.plan.supply import module_of
from lesionforge.pipeline.plan.training_plan import Members, TrainingPlan, files_of
from lesionforge.pipeline.settings.resolve import PATH_KEYS

CHECK_SHORTCUTS = Operation(
    "stages.shortcuts:check_shortcuts", stage="train", version=2, outputs=("shortcuts.json",)
)
FIT_NOVELTY = Operation(
    "stages.model:fit_novelty",
    stage="train",
    version=1,
    outputs=("novelty.safetensors", "test.npy"),
)
FIT_PHOTO_LIMITS = Operation(
    "stages.model:fit_photo_limits",
    stage="train",
    version=1,
    outputs=("limits.json", "test_faults.npy"),
)
COMBINE = Operation(
    "stages.ensemble:combine", stage="ensemble", version=5, outputs=("deciders.json",)
)
PICK_COLUMNS = Operation(
    "stages.metadata:pick_columns", stage="ingest", version=1, outputs=("facts.parquet",)
)
FIT_METADATA = Operation(
    "stages.metadata:fit_metadata",
    stage="ensemble",
    version=1,
    outputs=("metadata.json", "test.npy"),
)
PICTURE_MISTAKES = Operation(
    "stages.model:picture_mistakes", stage="ensemble", version=1, outputs=("mistakes.json",)
)
DESCRIBE_MODEL = Operation(
    "stages.model:describe_model",
    stage="ensemble",
    version=5,
    outputs=(
        *("model.json", "README.md", "novelty.safetensors"),
        *("seen_ids.npy", "seen_pictures.npy", "seen_groups.npy"),
    ),
)
WRITE_REPORT = Operation("stages.report:write_report", stage="report", version=9)


class ResultPlan:
    def __init__(self, training: TrainingPlan, run_name: str) -> None:
        self._run_name = run_name
        self.training, self.config, self.data = training, training.config, training.data

    @cached_property
    def shortcuts(self) -> dict[Arm, Task]:
        """Of each arm: on the cheap backbone, or else on the last of the ensemble."""
        last = self.config.train.backbones[-1]
        checked = self.training.compared or {
            m: t for m, t in self.training.trained.items() if m.backbone == last
        }
        tasks = {}
        for arm in dict.fromkeys(member.arm for member in checked):
            members = {member: task for member, task in checked.items() if member.arm == arm}
            inputs = files_of(members, "weights.safetensors", "test.npy")
            inputs |= self.data.parts("test") | {"real": self.data.real}
            settings = {"members": list(members), **self.config.compute.arithmetic}
            for source in ADDED_SOURCES:
                settings |= module_of(source).look_settings(self.config)
            tasks[arm] = Task(f"shortcuts {arm}", CHECK_SHORTCUTS, inputs, settings)
        return tasks

    @cached_property
    def novelty(self) -> Task:
        fold = self.training.first_fold
        inputs = fold.fold.real_training | self.data.parts("test_images")
        inputs["val"] = fold.val
        settings = {"backbone": self.config.gate.judge, **self.config.compute.arithmetic}
        return Task("usual images", FIT_NOVELTY, inputs, settings)

    @cached_property
    def photo_limits(self) -> Task:
        inputs = self.training.first_fold.fold.real_training | self.data.parts("test_images")
        inputs["novelty"] = self.novelty["novelty.safetensors"]
        return Task("photo limits", FIT_PHOTO_LIMITS, inputs)

    @cached_property
    def ensemble(self) -> Task:
        val = self.data.split["val.json"]
        return self.calibration("ensemble", self.training.trained, val)

    def calibration(self, name: str, members: Members, val: Output) -> Task:
        inputs = files_of(members, "val.npy", "test.npy") | {"val": val} | self.data.parts("test")
        inputs["malignant"] = self.data.names["malignant.json"]
        settings = {"members": list(members), "final_arm": self.training.final_arm}
        settings |= self.config.model_dump(include={"decision", "sensitivity"})
        return Task(name, COMBINE, inputs, settings, after=(self.training.choice,))

    @cached_property
    def metadata(self) -> Task | None:
        if not (columns := self.config.metadata.columns):
            return None
        usable: Inputs = {"usable": self.data.screened["usable.parquet"]}
        picked = Task("pick columns", PICK_COLUMNS, usable, {"columns": columns})
        inputs = files_of(self.final_members, "val.npy", "test.npy") | self.data.parts(
            "val", "test"
        )
        inputs |= {"facts": picked["facts.parquet"], "train": self.training.first_fold.fold.train}
        inputs["deciders"] = self.ensemble["deciders.json"]
        settings = {"members": list(self.final_members), "final_arm": self.training.final_arm}
        return Task("metadata", FIT_METADATA, inputs, settings)

    @cached_property
    def mistakes(self) -> Task:
        inputs = files_of(self.final_members, "weights.safetensors", "test.npy")
        inputs |= self.data.parts("test") | {"deciders": self.ensemble["deciders.json"]}
        inputs["real"] = self.data.real
        settings = {"members": list(self.final_members), "count": self.config.report.mistakes}
        return Task("mistakes", PICTURE_MISTAKES, inputs, settings)

    @cached_property
    def model(self) -> Task:
        late = {"metadata": self.metadata["metadata.json"]} if self.metadata else {}
        return self.description("model", self.final_members, self.ensemble, **late)

    def description(self, name: str, members: Members, calibration: Task, **more: Output) -> Task:
        inputs = files_of(members, "weights.safetensors", "test.npy", "summary.json") | {
            **self.data.parts("test"),
            **more,
            "deciders": calibration["deciders.json"],
            "usable": self.data.split["usable.json"],
            "findings": self.data.split["findings.json"],
            "near duplicates": self.data.near_duplicates["findings.json"],
            "hashes": self.data.copies["hashes.npy"],
            "novelty": self.novelty["novelty.safetensors"],
            **self._photo_checks(photo_limits="limits.json", faults="test_faults.npy"),
        }
        if self.data.inherited:
            inputs["inherited"] = self.data.inherited["seen_ids.npy"]
        if imported := self.training.first_fold.imported.get(f"{self.training.final_arm} findings"):
            inputs["imported"] = imported
        settings = {"members": list(members), "drawn": not self.config.data}
        settings |= self.config.model_dump(include={"image_size", "licence"})
        settings["precision"] = self.config.compute.precision
        return Task(name, DESCRIBE_MODEL, inputs, settings)

    @cached_property
    def outside(self) -> list[OutsidePlan]:
        model: Inputs = {
            "deciders": self.ensemble["deciders.json"],
            "novelty": self.novelty["novelty.safetensors"],
            **self._photo_checks(photo_limits="limits.json"),
        }
        return [OutsidePlan(*named, self.training, model) for named in self.config.outside.items()]

    @cached_property
    def report(self) -> Task:
        members = self.training.compared | self.training.trained | self.training.variants
        inputs: Inputs = {
            **files_of(members, "val.npy", "test.npy", "curve.json", "summary.json"),
            **self.data.parts("usable", "val", "test"),
            "test_facts": self.data.split["test_facts.parquet"],
            "shortcuts": {task.name: task["shortcuts.json"] for task in self.shortcuts.values()},
            "verdicts": {
                in_fold(f"verdicts of {source}", number): gate.kept["verdicts.json"]
                for number, fold in self.training.folds.items()
                for source, gate in fold.gates.items()
            },
            "imported": self.training.first_fold.imported,
            "outside": {plan.scores.name: plan.scores["scores.json"] for plan in self.outside},
            "findings": self.data.split["findings.json"],
            "subgroups": self.data.names["subgroups.json"],
            "near duplicates": self.data.near_duplicates["findings.json"],
            "choice": self.training.choice["choice.json"],
            "deciders": self.ensemble["deciders.json"],
            "strangeness": self.novelty["test.npy"],
            **self._photo_checks(faults="test_faults.npy"),
            "real": self.data.real,
            "mistakes": self.mistakes["mistakes.json"],
        }
        if self.metadata:
            inputs["with_metadata"] = self.metadata["test.npy"]
        shown = self.config.model_dump(
            exclude={
                *PATH_KEYS,
                "compute",
                "outside",
                "distil",
                "small_data",
                "synthetic",
                "audit",
                "start",
            }
        )
        settings = {
            "members": list(members),
            "final_arm": self.training.final_arm,
            "drawn": not self.config.data,
            "preprocess": self._preprocessing,
            "settings": _without_paths(shown | self.config.compute.arithmetic),
        }
        about = {"data": Path(self.config.data).name or "drawn images", "run": self._run_name}
        return Task("report", WRITE_REPORT, inputs, settings, {"about": about}, speaks_last=True)

    @property
    def _preprocessing(self) -> list[str]:
        """The most steps that any member gets."""
        members = [*self.training.trained, *self.training.variants]
        recipes = [self.config.train.recipe_for(m.backbone, m.variant) for m in members]
        return list(max(recipes, key=lambda recipe: len(recipe.preprocess)).preprocess)

    @property
    def final_members(self) -> Members:
        trained, arm = self.training.trained, self.training.final_arm
        return {member: task for member, task in trained.items() if member.arm == arm}

    def _photo_checks(self, **files: str) -> Inputs:
        """These files as inputs, or none in a run that does not check photos."""
        if not self.config.check_photos:
            return {}
        return {name: self.photo_limits[file] for name, file in files.items()}


def _without_paths(settings: dict[str, object]) -> dict[str, object]:
    def tidy(key: str, value: object) -> object:
        if isinstance(value, dict):
            return _without_paths(value)
        return Path(str(value)).name if key == "weights" else value

    return {key: tidy(key, value) for key, value in settings.items()}
