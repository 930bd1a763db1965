"""The tasks that distil a run's final ensemble into one small network."""

import math
from functools import cached_property

from lesionforge.ensemble.settings import Recipe
from lesionforge.pipeline.engine.tasks import Group, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.member_plan import MEMBER_FILES
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.plan.training_plan import files_of
from lesionforge.pipeline.plan.whole_plan import Plan
from lesionforge.pipeline.settings.machine import MODELS_A_MACHINE, cores

MAKE_LESSONS = Operation(
    "stages.student:make_lessons", "train", version=1, outputs=("images.npy",), takes_all_cores=True
)
TRAIN_STUDENT = Operation(
    "stages.student:train_student", "train", version=1, outputs=MEMBER_FILES, takes_all_cores=True
)
COMPARE_STUDENT = Operation(
    "stages.student:compare_student",
    "ensemble",
    version=1,
    outputs=("comparison.md", "comparison.json"),
)


class StudentPlan:
    """With folds, the student learns and is calibrated in the first."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._fold, self._settings = plan, plan.first_fold, plan.config.distil
        self._teachers, arm = plan.results.final_members, plan.training.final_arm
        self._training_set = self._fold.training_set(arm)["training_set.json"]
        self._member = Member("distil", self._settings.recipe.model, arm, 0, self._fold.number)

    @cached_property
    def lessons(self) -> Task:
        recipe = self._settings.recipe
        count = math.ceil(recipe.steps * recipe.batch / self._settings.passes)
        inputs: Inputs = {"training set": self._training_set, "real": self._plan.data.real}
        settings = {"bank": self._plan.config.bank, "count": count}
        return Task("images for the student", MAKE_LESSONS, inputs, settings)

    @cached_property
    def student(self) -> Task:
        config, pool = self._plan.config, self.lessons["images.npy"]
        labelled: Group = {}
        for member, task in self._teachers.items():
            name = f"label with {member.name}"
            labelling = self._plan.training.prediction(name, member, task, pool, views=1)
            labelled[name] = labelling["outputs.npy"]
        inputs: Inputs = {
            "training set": self._training_set,
            "lessons": pool,
            "teachers": labelled,
            "val": self._fold.val,
            "real": self._plan.data.real,
            **self._plan.data.parts("test_images"),
        }
        if start := self._start:
            inputs["start"] = start
        settings = {
            "recipe": self._settings.recipe,
            "augment": config.augment,
            "temperature": self._settings.temperature,
            "precision": config.compute.precision,
            # It trains alone, so it takes the threads of all the members that shared a machine.
            "threads": min(cores(), MODELS_A_MACHINE * config.compute.threads),
        }
        return Task("train the student", TRAIN_STUDENT, inputs, settings)

    @cached_property
    def calibration(self) -> Task:
        members = {self._member: self.student}
        return self._plan.results.calibration("calibrate the student", members, self._fold.val)

    @cached_property
    def comparison(self) -> Task:
        results, members = self._plan.results, self._teachers | {self._member: self.student}
        outside: Group = {}
        for own in results.outside:
            outside |= {f"{own.name} {n}": own.screened[f"{n}.json"] for n in ("cases", "findings")}
            outside |= {f"{own.name} {m.name}": own.outputs(m, t) for m, t in members.items()}
        inputs = files_of(members, "weights.safetensors", "test.npy") | {
            **self._plan.data.parts("test"),
            "deciders": results.ensemble["deciders.json"],
            "student deciders": self.calibration["deciders.json"],
            "outside": outside,
        }
        settings = {"teachers": list(self._teachers), "student": self._member}
        sets = {"sets": [own.name for own in results.outside]}
        return Task("the student against the ensemble", COMPARE_STUDENT, inputs, settings | sets)

    @cached_property
    def model(self) -> Task:
        members, section = {self._member: self.student}, self.comparison["comparison.md"]
        return self._plan.results.description(
            "the student's model", members, self.calibration, comparison=section
        )

    @property
    def _start(self) -> Output | None:
        """The weights of a teacher that began as the student would."""
        ours = self._settings.recipe
        for member, task in self._teachers.items():
            theirs = task.settings.get("recipe")
            if (
                isinstance(theirs, Recipe)
                and member.fold == self._fold.number
                and (theirs.full_name, theirs.weights) == (ours.full_name, ours.weights)
            ):
                return task["weights.safetensors"]
        return None
