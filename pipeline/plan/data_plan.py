"""The tasks of the ingest and split stages."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.tasks import ImagesIn, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.last_split import last_split
from lesionforge.pipeline.plan.members import in_fold
from lesionforge.pipeline.settings.config import Config

READ_LABELS = Operation(
    "stages.ingest:read_labels",
    stage="ingest",
    version=3,
    outputs=("samples.parquet", "images.json", "findings.json"),
)
DECODE_IMAGES = Operation(
    "stages.ingest:decode_images",
    stage="ingest",
    version=2,
    outputs=("images.npy", "decoded.json"),
    takes_all_cores=True,
)
SCREEN_IMAGES = Operation(
    "stages.ingest:screen_images",
    stage="ingest",
    version=5,
    outputs=("usable.parquet", "findings.json", "excluded.json"),
)
FIND_NAMES = Operation(
    "stages.ingest:find_names",
    stage="ingest",
    version=2,
    outputs=("subgroups.json", "malignant.json"),
)
FIND_COPIES = Operation(
    "stages.copies:search_store",
    stage="split",
    version=1,
    outputs=("copies.json", "hashes.npy", "keypoints.npy", "coder.npy"),
    takes_all_cores=True,
)
SPLIT_IMAGES = Operation(
    "stages.split:split_images",
    stage="split",
    version=6,
    outputs=(
        *("val.json", "test.json", "test_images.json", "test_facts.parquet"),
        *("usable.json", "sizes.json", "findings.json", "earlier.json"),
    ),
)
INHERIT = Operation(
    "stages.inheritance:inherit",
    stage="ingest",
    version=1,
    outputs=("seen_ids.npy", "seen_pictures.npy"),
)
FIND_INHERITED = Operation(
    "stages.inheritance:find_inherited",
    stage="split",
    version=1,
    outputs=("rows.json",),
    takes_all_cores=True,
)
LIST_NEAR_DUPLICATES = Operation(
    "stages.copies:list_near_duplicates", stage="split", version=3, outputs=("findings.json",)
)


@dataclass
class DataPlan:
    config: Config
    path: Path
    cache: Cache
    shared: dict[str, Task] = field(default_factory=dict)
    """Tasks that every fold asks for, by name."""

    @property
    def fold_numbers(self) -> list[int]:
        """A run without folds has one, numbered 0."""
        return list(range(1, self.config.split.folds + 1)) or [0]

    @cached_property
    def labels(self) -> Task:
        inputs: Inputs = {"data": self.path}
        if self.config.labels_file:
            inputs["labels"] = Path(self.config.labels_file)
        return Task("read labels", READ_LABELS, inputs, {"labels": self.config.labels})

    @cached_property
    def store(self) -> Task:
        inputs: Inputs = {"data": ImagesIn(self.path), "images": self.labels["images.json"]}
        return Task("decode images", DECODE_IMAGES, inputs, {"image_size": self.config.image_size})

    @property
    def real(self) -> Output:
        return self.store["images.npy"].outside_key()

    @cached_property
    def screened(self) -> Task:
        inputs: Inputs = {
            "samples": self.labels["samples.parquet"],
            "findings": self.labels["findings.json"],
            "decoded": self.store["decoded.json"],
        }
        return Task("screen images", SCREEN_IMAGES, inputs)

    @cached_property
    def names(self) -> Task:
        inputs: Inputs = {"findings": self.screened["findings.json"]}
        settings = {"malignant": self.config.malignant, "subgroups": self.config.report.subgroups}
        return Task("find names", FIND_NAMES, inputs, settings)

    @cached_property
    def copies(self) -> Task:
        inputs: Inputs = {"real": self.store["images.npy"]}
        return Task("find copies", FIND_COPIES, inputs)

    @cached_property
    def inherited(self) -> Task | None:
        """What the model of `--start-from` has seen."""
        if not (folder := self.config.start.seen):
            return None
        inputs: Inputs = {
            name: Path(folder, f"{name}.npy") for name in ("seen_ids", "seen_pictures")
        }
        return Task("inherit", INHERIT, inputs)

    def _inherited_rows(self, inherited: Task) -> Output:
        inputs: Inputs = {
            "usable": self.screened["usable.parquet"],
            "real": self.real,
            "inherited": inherited["seen_ids.npy"],
        }
        if images := self.config.start.images:
            inputs["images"] = Path(images)
        return Task("find inherited images", FIND_INHERITED, inputs)["rows.json"]

    @cached_property
    def split(self) -> Task:
        inputs: Inputs = {
            "usable": self.screened["usable.parquet"],
            "findings": self.screened["findings.json"],
            "excluded": self.screened["excluded.json"],
            "copies": self.copies["copies.json"],
        }
        if self.config.split_file:
            inputs["split_file"] = Path(self.config.split_file)
        if self.inherited:
            inputs["inherited"] = self._inherited_rows(self.inherited)
        of_folds = [
            f"{in_fold(part, fold)}.json" for fold in self.fold_numbers for part in ("train", "val")
        ]
        operation = replace(SPLIT_IMAGES, outputs=(*SPLIT_IMAGES.outputs, *of_folds))
        task = Task("split", operation, inputs, {"split": self.config.split})
        return replace(task, settings={**task.settings, "last": last_split(self.cache, task)})

    @cached_property
    def near_duplicates(self) -> Task:
        inputs: Inputs = {
            "usable": self.screened["usable.parquet"],
            "placed": self.split["usable.json"],
            "copies": self.copies["copies.json"],
            "hashes": self.copies["hashes.npy"],
        }
        return Task("near duplicates", LIST_NEAR_DUPLICATES, inputs)

    def parts(self, *names: str) -> Inputs:
        return {name: self.split[f"{name}.json"] for name in names}
