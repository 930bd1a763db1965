"""The gate stage's automatic part."""

from pathlib import Path

import pandas as pd

from lesionforge.data.pixels.store import open_pool
from lesionforge.gan.gate import run_gate
from lesionforge.gan.selection import picked
from lesionforge.gan.settings import GateSettings
from lesionforge.nets.settings import Precision
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.stages.gan import learnt_images
from lesionforge.pipeline.stages.training_job import own_compute


def judge_samples(
    job: Job,
    train_path: Path,
    real_path: Path,
    samples_path: Path,
    pool_path: Path,
    gate: GateSettings,
    precision: Precision,
    threads: int,
) -> None:
    training, real = learnt_images(train_path, real_path)
    samples, classes = read_frame(samples_path), classes_of(training)
    scores, verdicts = run_gate(
        open_pool(pool_path),
        label_numbers(samples, classes),
        real,
        classes,
        gate,
        own_compute(job.device, precision, threads),
    )
    nearest = training.iloc[scores.pop("nearest")][["image_id", "label", "row"]]
    table = pd.concat(
        [samples, scores, nearest.add_prefix("nearest_").reset_index(drop=True)], axis=1
    )
    write_frame(table.assign(picked=picked(table, gate)), job.out / "scores.json")
    write_frame(verdicts, job.out / "verdicts.json")
