"""The gate stage's automatic part."""

from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.gan.gate import COPY, run_gate
from lesionforge.gan.selection import HELD_OUT_COPY, picked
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
    # Only the search for copies takes all cores: the judge's sums depend on the threads.
    with threadpool_limits(threads):
        scores, verdicts = run_gate(
            Selection.of(open_pool(pool_path), samples["row"].to_numpy()),
            label_numbers(samples, classes),
            real,
            classes,
            gate,
            own_compute(job.device, precision, threads),
            job.threads,
        )
    nearest = training.iloc[scores.pop("nearest")][["image_id", "label", "row"]]
    table = pd.concat(
        [samples, scores, nearest.add_prefix("nearest_").reset_index(drop=True)], axis=1
    )
    if "copy_of" in table:
        table = _with_known_copies(table)
    write_frame(table.assign(picked=picked(table, gate)), job.out / "scores.json")
    write_frame(verdicts, job.out / "verdicts.json")


def _with_known_copies(table: pd.DataFrame) -> pd.DataFrame:
    """Imported images have been held against every part of the split."""
    copied, known = table["copy_of"] != "", ["image_id", "label", "row"]
    for column in known:
        table.loc[copied, f"nearest_{column}"] = table[f"original_{column}"]
    table.loc[copied, "problem"] = np.where(
        table["copy_of"][copied] == "train", COPY, HELD_OUT_COPY
    )
    table.loc[copied, ["copy_distance", "orientation"]] = 0
    return table.drop(columns=[f"original_{column}" for column in known])
