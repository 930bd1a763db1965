"""One member: a backbone trained on one arm with one seed. `compare` and `train` both run this."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.ensemble.classifier import Classifier, Predictor, save_classifier
from lesionforge.ensemble.feed import TrainingSet
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.nets.device import Compute
from lesionforge.nets.settings import Precision
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json
from lesionforge.pipeline.stages.training_job import Checkpoints, own_compute


def train_member(
    job: Job,
    training_set_path: Path,
    val_path: Path,
    test_images_path: Path,
    pools: Mapping[str, Path],
    recipe: Recipe,
    augment: AugmentSettings,
    seed: int,
    precision: Precision,
    threads: int,
) -> None:
    compute, checkpoints = own_compute(job.device, precision, threads, job.graphs), Checkpoints(job)
    table, val, test = map(read_frame, (training_set_path, val_path, test_images_path))
    opened = {source: open_pool(pools[source]) for source in table["source"].unique()}
    classes = classes_of(table)
    training = TrainingSet(
        Selection.from_table(opened, table),
        label_numbers(table, classes),
        table["weight"].to_numpy(float),
        table["late_weight"].to_numpy(float),
    )
    validation = Validation(Selection.from_table(opened, val), label_numbers(val, classes))
    model, curve = fit(
        recipe,
        augment,
        classes,
        training,
        validation,
        seed,
        compute,
        checkpoints.saved,
        checkpoints,
    )
    parts = {"val": validation.images, "test": Selection.from_table(opened, test)}
    store_member(job, model, curve, checkpoints.seconds, parts, compute)


def store_member(
    job: Job,
    model: Classifier,
    curve: pd.DataFrame,
    seconds: float,
    parts: Mapping[str, Selection],
    compute: Compute,
) -> None:
    """Its weights, how it was trained, and its probabilities for each of `parts`."""
    summary = {
        "model": model.recipe.timm_name,
        "weights": model.recipe.start,
        "size": model.recipe.size,
        "steps": int(curve["step"].iloc[-1]),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "seconds": seconds,
    }
    save_classifier(model, job.out / "weights.safetensors")
    write_frame(curve, job.out / "curve.json")
    write_json(job.out / "summary.json", summary)

    predictor = Predictor(model, compute)
    count = job.counter(sum(map(len, parts.values())), "predicting")
    for name, images in parts.items():
        np.save(job.out / f"{name}.npy", predictor(images, count))
