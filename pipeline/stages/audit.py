"""Every stored image, as a frozen network sees it."""

from pathlib import Path

import numpy as np
import torch

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.batches import in_batches
from lesionforge.nets.fast_linear import speed_up_linear_layers
from lesionforge.nets.settings import Precision
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.settings.config import AuditSettings
from lesionforge.pipeline.stages.training_job import own_compute


@torch.no_grad()
def describe_images(
    job: Job, real_path: Path, network: AuditSettings, precision: Precision
) -> None:
    compute = own_compute(job.device, precision, job.threads)
    images = Selection.of(open_pool(real_path))
    torch.manual_seed(0)  # for a network with random weights
    model = Classifier(Recipe(**network.model_dump()), "ab").to(compute.device).eval()
    speed_up_linear_layers(model.body)
    count = job.counter(len(images))
    with (job.out / "features.npy").open("wb") as file, compute.autocast():
        header = {"descr": "<f2", "fortran_order": False, "shape": (len(images), model.width)}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in in_batches(images, network.size, compute.device):
            file.write(model.body(batch).half().cpu().numpy().tobytes())
            count(len(batch))
