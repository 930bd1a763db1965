"""The gan stage: train the generator, then draw the samples that the gate will judge."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.pixels.images import Pixels, encode, sheet
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool, write_pool
from lesionforge.data.writing import write_atomically
from lesionforge.gan.generator import load_generator, sample, save_generator, starting_weights
from lesionforge.gan.judge import Judge, RealImages
from lesionforge.gan.settings import GanSettings
from lesionforge.gan.training import rows_to_learn_from, train_gan
from lesionforge.nets.settings import Backbone, Precision
from lesionforge.pipeline.engine.frames import (
    classes_of,
    group_numbers,
    label_numbers,
    read_frame,
    write_frame,
)
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import file_digest, write_json
from lesionforge.pipeline.stages.live_curves import gan_curves
from lesionforge.pipeline.stages.training_job import Checkpoints, own_compute


def learnt_images(train_path: Path, real_path: Path) -> tuple[pd.DataFrame, RealImages]:
    """The training images that the GAN sees."""
    table = read_frame(train_path)
    labels = label_numbers(table, classes_of(table))
    images = Selection.from_table({"real": open_pool(real_path)}, table)
    rows = rows_to_learn_from(labels)
    return table.iloc[rows], RealImages(images, labels, group_numbers(table)).take(rows)


def train(
    job: Job,
    train_path: Path,
    real_path: Path,
    gan: GanSettings,
    judge: Backbone,
    reference: int,
    precision: Precision,
    threads: int,
    start_path: Path | None = None,
) -> None:
    compute = own_compute(job.device, precision, threads, job.graphs)
    checkpoints = Checkpoints(job, gan_curves)
    table, real = learnt_images(train_path, real_path)
    score = Judge(real, judge, reference, gan.size, compute).snapshot_score

    def save_sheet(kimg: float, samples: Pixels) -> None:
        write_atomically(job.public(f"gan_samples/kimg_{kimg:08.2f}.png"), encode(sheet(samples)))

    start = starting_weights(start_path, gan, classes_of(table)) if start_path else None
    result = train_gan(
        gan,
        real.images,
        real.labels,
        score,
        compute,
        checkpoints.saved,
        checkpoints,
        save_sheet,
        start,
    )
    save_generator(result.generator, classes_of(table), job.out / "generator.safetensors")
    np.save(job.out / "sheets.npy", result.sheets)
    write_frame(
        pd.DataFrame({"kimg": result.kimg, "kid": result.scores}), job.out / "snapshots.json"
    )
    write_json(job.out / "summary.json", {"seconds": checkpoints.seconds})


def draw_samples(
    job: Job, generator_path: Path, count: int, precision: Precision, threads: int
) -> None:
    compute = own_compute(job.device, precision, threads)
    generator, classes = load_generator(generator_path)
    per_class, size = max(8, count // len(classes)), generator.settings.size
    samples = sample(generator.to(compute.device), per_class, generator.settings.seed, compute)
    images = samples.reshape(-1, size, size, 3)
    digests = write_pool(job.out / "images.npy", lambda rows: images[rows], len(images), size)
    table = pd.DataFrame({"label": np.repeat(classes, per_class), "digest": digests}).assign(
        # Named by content, so that a review decision can never land on another picture.
        image_id=[f"gan_{digest[:12]}_{row % per_class}" for row, digest in enumerate(digests)],
        generator="generator_" + file_digest(generator_path)[:12],
        parent="",
        row=range(len(digests)),
    )
    write_frame(table, job.out / "samples.json")
