"""Work on whole pools that members share, and the members that sit on frozen features."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool, write_pool
from lesionforge.data.sampling import cap_per_class
from lesionforge.data.seeds import derive_rng
from lesionforge.ensemble.feature_member import MAX_TRAINING_IMAGES, FeatureMember
from lesionforge.ensemble.finetune import CURVE_COLUMNS
from lesionforge.ensemble.settings import FeatureRecipe
from lesionforge.nets.features import FeatureExtractor, Features
from lesionforge.nets.settings import Backbone, Precision
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.stages.training_job import own_compute

_CHUNK = 256


def prepare_pool(job: Job, images_path: Path, steps: list[str]) -> None:
    from lesionforge.data.pixels.preprocessing import preprocess_all

    pool = open_pool(images_path)
    images = Selection.of(pool)
    write_pool(
        job.out / "images.npy",
        lambda rows: preprocess_all(images.take(rows), steps),
        len(pool),
        pool.shape[1],
        job.threads,
        job.counter(len(pool)),
    )


def extract_features(
    job: Job, images_path: Path, frozen: Backbone, size: int, precision: Precision, threads: int
) -> None:
    start, images = time.monotonic(), Selection.of(open_pool(images_path))
    extract = FeatureExtractor(frozen, size, own_compute(job.device, precision, threads))
    chunks = []
    for number, chunk in enumerate(images.chunks(_CHUNK)):
        chunks.append(extract(chunk))
        job.progress(number * _CHUNK, len(images))
    np.save(job.out / "features.npy", np.concatenate(chunks) if chunks else np.empty((0, 0)))
    extract.save(job.out / "body.safetensors")
    weights = sum(tensor.numel() for tensor in extract.weights.values())
    write_json(job.out / "cost.json", {"seconds": time.monotonic() - start, "parameters": weights})


def fit_head(
    job: Job,
    training_set_path: Path,
    val_path: Path,
    test_images_path: Path,
    frozen: Mapping[str, Path],
    member: FeatureRecipe,
    seed: int,
) -> None:
    """`frozen` holds, for backbone number N, each source's features, `body N` and `cost N`."""
    start, numbers = time.monotonic(), range(len(member.backbones))
    table, val, test = map(read_frame, (training_set_path, val_path, test_images_path))

    def features(rows: pd.DataFrame) -> Features:
        """Sources follow one another in a training set, so their order holds."""
        files = {s: [frozen[f"{s} {n}"] for n in numbers] for s in rows["source"].unique()}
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
    costs = [read_json(frozen[f"cost {number}"]) for number in numbers]
    summary: dict[str, Any] = {
        "model": "+".join(backbone.timm_name for backbone in member.backbones),
        "weights": "+".join(dict.fromkeys(backbone.start for backbone in member.backbones)),
        "size": member.size,
        "steps": 0,
        "parameters": sum(cost["parameters"] for cost in costs),
        "seconds": time.monotonic() - start + sum(cost["seconds"] for cost in costs),
    }
    write_json(job.out / "summary.json", summary)
