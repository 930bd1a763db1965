"""One member: a backbone trained on one arm with one seed. `compare` and `train` both run this."""

import numpy as np

from data.selection import Selection
from data.store import open_pool
from ensemble.classifier import Predictor, save_classifier
from ensemble.feed import TrainingSet
from ensemble.finetune import Validation, fit
from ensemble.settings import AugmentSettings, Recipe
from nets.settings import Precision
from pipeline.frames import classes_of, label_numbers, read_frame, write_frame
from pipeline.stages.training_job import Checkpoints, own_compute
from pipeline.storage import write_json
from pipeline.tasks import Job


def train_member(
    job: Job,
    recipe: Recipe,
    augment: AugmentSettings,
    seed: int,
    precision: Precision,
    threads: int,
) -> None:
    compute, checkpoints = own_compute(job.device, precision, threads), Checkpoints(job)
    table, val, test = (read_frame(job.inputs[n]) for n in ("training set", "val", "test images"))
    pools = {source: open_pool(job.inputs[source]) for source in table["source"].unique()}
    classes = classes_of(table)
    training = TrainingSet(
        Selection.from_table(pools, table),
        label_numbers(table, classes),
        table["weight"].to_numpy(float),
        table["late_weight"].to_numpy(float),
    )
    validation = Validation(Selection.from_table(pools, val), label_numbers(val, classes))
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
    summary = {
        "model": recipe.timm_name,
        "weights": recipe.start,
        "size": recipe.size,
        "steps": int(curve["step"].iloc[-1]),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "seconds": checkpoints.seconds,
    }
    save_classifier(model, job.out / "weights.safetensors")
    write_frame(curve, job.out / "curve.json")
    write_json(job.out / "summary.json", summary)

    predictor, done = Predictor(model, compute), 0

    def count(images: int) -> None:
        nonlocal done
        done += images
        job.progress(done, len(val) + len(test), "predicting")

    for name, part in {"val": val, "test": test}.items():
        np.save(job.out / f"{name}.npy", predictor(Selection.from_table(pools, part), count))
