"""A smaller training set, for a sweep."""

from pathlib import Path

from lesionforge.data.splitting.fewer import fewer_images
from lesionforge.pipeline.engine.frames import read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job


def draw_lesions(job: Job, train_path: Path, per_class: int, draw: int, starved: str) -> None:
    table = fewer_images(read_frame(train_path), per_class, draw, starved)
    write_frame(table, job.out / "train.json")
