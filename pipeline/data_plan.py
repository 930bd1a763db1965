"""The tasks of the ingest and split stages."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pipeline.config import Config
from pipeline.tasks import ImagesIn, Inputs, Output, Task


@dataclass
class DataPlan:
    config: Config
    path: Path

    @cached_property
    def labels(self) -> Task:
        inputs: Inputs = {"data": self.path}
        if self.config.labels_file:
            inputs["labels"] = Path(self.config.labels_file)
        settings = {"labels": self.config.labels}
        return Task("read labels", "ingest", "stages.ingest:read_labels", 1, inputs, settings)

    @cached_property
    def store(self) -> Task:
        inputs: Inputs = {"data": ImagesIn(self.path), "images": self.labels["images.json"]}
        settings = {"image_size": self.config.image_size}
        task = Task("decode images", "ingest", "stages.ingest:decode_images", 1, inputs, settings)
        return replace(task, takes_all_cores=True)

    @property
    def real(self) -> Output:
        return Output(self.store, "images.npy", in_key=False)

    @cached_property
    def screened(self) -> Task:
        inputs: Inputs = {
            "samples": self.labels["samples.json"],
            "findings": self.labels["findings.json"],
            "decoded": self.store["decoded.json"],
        }
        return Task("screen images", "ingest", "stages.ingest:screen_images", 3, inputs)

    @cached_property
    def names(self) -> Task:
        inputs: Inputs = {"findings": self.screened["findings.json"]}
        settings = {"malignant": self.config.malignant, "subgroups": self.config.report.subgroups}
        return Task("find names", "ingest", "stages.ingest:find_names", 1, inputs, settings)

    @cached_property
    def split(self) -> Task:
        inputs: Inputs = {"usable": self.screened["usable.json"]}
        if self.config.split_file:
            inputs["split_file"] = Path(self.config.split_file)
        settings = {"split": self.config.split}
        return Task("split", "split", "stages.split:split_images", 4, inputs, settings)

    @cached_property
    def near_duplicates(self) -> Task:
        inputs: Inputs = {"usable": self.split["usable.json"], "real": self.real}
        return Task("near duplicates", "split", "stages.split:list_near_duplicates", 2, inputs)

    def parts(self, *names: str) -> Inputs:
        return {name: self.split[f"{name}.json"] for name in names}
