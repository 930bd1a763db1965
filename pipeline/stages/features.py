"""Work on whole pools that members share, and the members that sit on frozen features."""

import time
from typing import Any

import numpy as np
import pandas as pd

from data.sampling import cap_per_class
from data.seeds import derive_rng
from data.selection import Selection
from data.store import open_pool, write_pool
from ensemble.finetune import CURVE_COLUMNS
from ensemble.settings import FeatureRecipe
from nets.features import FeatureExtractor, Features
from nets.settings import Backbone, Precision
from pipeline.frames import classes_of, label_numbers, read_frame, write_frame
from pipeline.stages.training_job import own_compute
from pipeline.storage import read_json, write_json
from pipeline.tasks import Job

_CHUNK = 256


def prepare_pool(job: Job, steps: list[str]) -> None:
    from data.preprocessing import preprocess_all

    pool = open_pool(job.inputs["images"])
    images = preprocess_all(Selection.of(pool), steps, job.threads)
    write_pool(job.out / "images.npy", images, len(pool), pool.shape[1], job.progress)


def extract_features(
    job: Job, frozen: Backbone, size: int, precision: Precision, threads: int
) -> None:
    start, images = time.monotonic(), Selection.of(open_pool(job.inputs["images"]))
    extract = FeatureExtractor(frozen, size, own_compute(job.device, precision, threads))
    chunks = []
    for number, chunk in enumerate(images.chunks(_CHUNK)):
        chunks.append(extract(chunk))
        job.progress(number * _CHUNK, len(images))
    np.save(job.out / "features.npy", np.concatenate(chunks) if chunks else np.empty((0, 0)))
    extract.save(job.out / "body.safetensors")
    weights = sum(tensor.numel() for tensor in extract.weights.values())
    write_json(job.out / "cost.json", {"seconds": time.monotonic() - start, "parameters": weights})


def fit_head(job: Job, member: FeatureRecipe, seed: int) -> None:
    from ensemble.feature_member import MAX_TRAINING_IMAGES, FeatureMember

    start, numbers = time.monotonic(), range(len(member.backbones))
    table, val, test = (read_frame(job.inputs[n]) for n in ("training set", "val", "test images"))

    def features(rows: pd.DataFrame) -> Features:
        """Sources follow one another in a training set, so their order holds."""
        files = {s: [job.inputs[f"{s} {n}"] for n in numbers] for s in rows["source"].unique()}
        parts = [
            np.hstack([np.load(f, mmap_mode="r")[own["row"].to_numpy()] for f in files[source]])
            for source, own in rows.groupby("source", sort=False)
        ]
        return np.concatenate(parts)

    classes = classes_of(table)
    labels = label_numbers(table, classes)
    weights = (table["weight"] + table["late_weight"]).to_numpy()
    limit = MAX_TRAINING_IMAGES // (len(classes) if len(table) > MAX_TRAINING_IMAGES else 1)
    kept = cap_per_class(labels, limit, derive_rng("head", seed))
    weights = weights * (np.bincount(labels) / np.bincount(labels[kept]))[labels]
    model = FeatureMember.fit(
        member.head, features(table.iloc[kept]), labels[kept], weights[kept], seed
    )
    model = model.tempered(features(val), label_numbers(val, classes))

    recipe = member.model_dump(exclude={"backbones"})
    model.save(job.out / "weights.safetensors", {"classes": classes, "recipe": recipe})
    np.save(job.out / "val.npy", model(features(val)))
    np.save(job.out / "test.npy", model(features(test)))
    write_frame(pd.DataFrame(columns=CURVE_COLUMNS), job.out / "curve.json")
    costs = [read_json(job.inputs[f"cost {number}"]) for number in numbers]
    summary: dict[str, Any] = {
        "model": "+".join(backbone.timm_name for backbone in member.backbones),
        "weights": "+".join(dict.fromkeys(backbone.start for backbone in member.backbones)),
        "size": member.size,
        "steps": 0,
        "parameters": sum(cost["parameters"] for cost in costs),
        "seconds": time.monotonic() - start + sum(cost["seconds"] for cost in costs),
    }
    write_json(job.out / "summary.json", summary)
