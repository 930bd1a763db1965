"""The tasks that score a run on one outside set. No other task reads them, except the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lesionforge.pipeline.engine.tasks import Group, ImagesIn, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.data_plan import DECODE_IMAGES, READ_LABELS
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.plan.training_plan import TrainingPlan, files_of
from lesionforge.pipeline.settings.config import OutsideSet

READ_SET = Operation(
    "stages.outside_sets:read_set", stage="ingest", version=2, outputs=READ_LABELS.outputs
)
SCREEN_SET = Operation(
    "stages.outside_sets:screen_set",
    stage="split",
    version=2,
    outputs=("cases.json", "images.json", "findings.json"),
    takes_all_cores=True,
)
PREDICT_SET = Operation(
    "stages.outside_scores:predict_set", stage="ensemble", version=1, outputs=("outputs.npy",)
)
SCORE_SET = Operation(
    "stages.outside_scores:score_set", stage="ensemble", version=3, outputs=("scores.json",)
)


@dataclass
class OutsidePlan:
    name: str
    outside: OutsideSet
    training: TrainingPlan
    model: Inputs
    """The final model's parts besides its members."""

    @cached_property
    def labels(self) -> Task:
        inputs: Inputs = {"data": Path(self.outside.data)}
        if self.outside.labels_file:
            inputs["labels"] = Path(self.outside.labels_file)
        settings = {"name": self.name, "labels": self.outside.labels}
        return self._task("read labels", READ_SET, inputs, settings)

    @cached_property
    def store(self) -> Task:
        inputs: Inputs = {
            "data": ImagesIn(Path(self.outside.data)),
            "images": self.labels["images.json"],
        }
        settings = {"image_size": self.training.config.image_size}
        return self._task("decode images", DECODE_IMAGES, inputs, settings)

    @cached_property
    def screened(self) -> Task:
        home = self.training.data
        inputs: Inputs = {
            "samples": self.labels["samples.parquet"],
            "findings": self.labels["findings.json"],
            "decoded": self.store["decoded.json"],
            "pool": self._pool,
            "home": home.split["usable.json"],
            "real": home.real,
            "malignant": home.names["malignant.json"],
            "fingerprints": home.copies["keypoints.npy"],
        }
        if home.inherited:
            inputs["inherited"] = home.inherited["seen_ids.npy"]
        settings = {"name": self.name, "label_map": self.outside.map}
        return self._task("screen images", SCREEN_SET, inputs, settings)

    @cached_property
    def scores(self) -> Task:
        training = self.training
        members = training.compared | training.trained
        outputs: Group = {
            member.name: self.outputs(member, task) for member, task in members.items()
        }
        inputs = files_of(members) | {
            "outputs": outputs,
            "cases": self.screened["cases.json"],
            "findings": self.screened["findings.json"],
            "pool": self._pool,
            **self.model,
        }
        settings = {"name": self.name, "members": list(members), "final_arm": training.final_arm}
        return self._task(
            "score", SCORE_SET, inputs, settings | {"means": training.config.train.means}
        )

    def outputs(self, member: Member, task: Task) -> Output:
        inputs = files_of({member: task}, "weights.safetensors")
        inputs |= {"images": self.screened["images.json"], "pool": self._pool}
        name = f"predict with {member.name}"
        return self._task(name, PREDICT_SET, inputs, {"member": member})["outputs.npy"]

    @property
    def _pool(self) -> Output:
        return self.store["images.npy"].outside_key()

    def _task(
        self, name: str, operation: Operation, inputs: Inputs, settings: Mapping[str, Any]
    ) -> Task:
        folder = f"outside/{self.name}"
        return Task(
            f"outside {self.name}, {name}", operation, inputs, settings, public_folder=folder
        )
