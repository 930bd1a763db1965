"""The gate stage's automatic part."""

import pandas as pd

from data.store import open_pool
from gan.gate import run_gate
from gan.selection import picked
from gan.settings import GateSettings
from nets.settings import Precision
from pipeline.frames import classes_of, label_numbers, read_frame, write_frame
from pipeline.stages.gan import learnt_images
from pipeline.stages.training_job import own_compute
from pipeline.tasks import Job


def judge_samples(job: Job, gate: GateSettings, precision: Precision, threads: int) -> None:
    training, real = learnt_images(job)
    samples, classes = read_frame(job.inputs["samples"]), classes_of(training)
    scores, verdicts = run_gate(
        open_pool(job.inputs["gan"]),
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
