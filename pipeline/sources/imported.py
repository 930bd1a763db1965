"""Images that the user generated elsewhere, in a folder for each class."""

from pathlib import Path

from lesionforge.data.balancing.sources import source_named
from lesionforge.pipeline.engine.tasks import ImagesIn, Inputs, Operation, Task
from lesionforge.pipeline.plan.supply import Fold, Supply, public_folder_of

IMPORT_IMAGES = Operation(
    "stages.imported:import_images",
    stage="split",  # so that a mistake in the folder shows before anything trains
    version=1,
    outputs=("images.npy", "samples.json", "findings.json"),
    takes_all_cores=True,
)


def supply(fold: Fold, name: str) -> Supply:
    inputs: Inputs = {
        "folder": ImagesIn(Path(fold.config.synthetic[name])),
        "home": fold.data.split["usable.json"],
        "real": fold.real,
    }
    folder = public_folder_of(source_named(name))
    task = Task(f"import {name}", IMPORT_IMAGES, inputs, {"name": name}, public_folder=folder)
    task = fold.data.shared.setdefault(task.name, task)
    return Supply(task["images.npy"], task["samples.json"], findings=task["findings.json"])
