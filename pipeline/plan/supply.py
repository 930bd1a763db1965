"""What a source of images brings to a run. Its module, `pipeline/sources/NAME.py`, says how."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, cast

from lesionforge.data.balancing.sources import ImageSource
from lesionforge.pipeline.engine.tasks import Group, Inputs, Operation, Output, Task
from lesionforge.pipeline.plan.data_plan import DataPlan
from lesionforge.pipeline.plan.members import in_fold
from lesionforge.pipeline.settings.config import Config

if TYPE_CHECKING:
    from lesionforge.data.pixels.images import Pixels
    from lesionforge.data.pixels.selection import Selection


@dataclass(frozen=True)
class Fold:
    """One training split, which is all that a source may learn from."""

    number: int
    config: Config
    train: Output
    real: Output
    data: DataPlan
    """For telling whether images from elsewhere copy held-out ones."""

    @property
    def real_training(self) -> Inputs:
        return {"train": self.train, "real": self.real}

    def task(
        self, name: str, operation: Operation, inputs: Inputs, settings: Mapping[str, Any]
    ) -> Task:
        folder = f"folds/{self.number}" if self.number else ""
        return Task(in_fold(name, self.number), operation, inputs, settings, public_folder=folder)


@dataclass(frozen=True)
class Supply:
    images: Output
    """A pool."""
    table: Output
    """Its `image_id`, `label`, `parent`, `row` and `digest`; and for the gate, `generator`."""
    history: Group = field(default_factory=dict)
    """For the review page: the `snapshots` of a generator's training, and their `sheets`."""
    findings: Output | None = None
    """Of an imported source: how many of its images are copies, and of which part."""


class SourceModule(Protocol):
    def supply(self, fold: Fold, name: str) -> Supply: ...

    def look_settings(self, config: Config) -> dict[str, Any]:
        """What `imitate` needs, under names that no other source uses."""

    def imitate(self, real: Selection, settings: Mapping[str, Any]) -> Pixels:
        """For the shortcut check: real images, made to look like this source's."""


def module_of(source: ImageSource) -> SourceModule:
    name = "imported" if source.is_imported else source.name
    return cast(SourceModule, importlib.import_module(f"lesionforge.pipeline.sources.{name}"))


def public_folder_of(source: ImageSource) -> str:
    return f"synthetic/{source.name}" if source.is_imported else source.name
