"""A peer's whole job, from image files to probabilities. `whole_jobs` runs it in its own Python.

Both get one of the `cpu` preset's backbones at its size, its class mix, and its precision.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

BATCH = 32


@dataclass(frozen=True)
class Job:
    backbone: str
    size: int
    rate: float
    epochs: int
    in_bfloat16: bool


def with_fastai(table: pd.DataFrame, job: Job) -> np.ndarray:
    """`fine_tune`, of whose epochs the first trains the head."""
    from fastai.vision import all as fastai

    class OnTheProcessor(fastai.MixedPrecision):
        """fastai's own mixed precision acts on CUDA alone."""

        def before_fit(self) -> None:
            super().before_fit()
            self.autocast = torch.autocast("cpu", torch.bfloat16, enabled=job.in_bfloat16)

    fastai.set_seed(0)
    loaders = fastai.DataBlock(
        blocks=(fastai.ImageBlock, fastai.CategoryBlock),
        get_x=fastai.ColReader("path"),
        get_y=fastai.ColReader("label"),
        splitter=fastai.ColSplitter("split", "val"),
        item_tfms=fastai.Resize(job.size),
        batch_tfms=fastai.aug_transforms(flip_vert=True),
    ).dataloaders(table.query("split != 'scored'").reset_index(), bs=BATCH, num_workers=0)
    learner = fastai.vision_learner(loaders, job.backbone, cbs=OnTheProcessor("bf16"))
    with learner.to_channelslast(use_amp=False).no_bar():
        learner.fine_tune(job.epochs - 1, job.rate)
        scored = loaders.test_dl(table.query("split == 'scored'"))
        return np.asarray(learner.get_preds(dl=scored)[0].float())


def with_autogluon(table: pd.DataFrame, job: Job) -> np.ndarray:
    from autogluon.multimodal import MultiModalPredictor

    train, val, scored = (
        table[table["split"] == part][["path", "label"]] for part in ("train", "val", "scored")
    )
    settings = {
        "model.timm_image.checkpoint_name": job.backbone,
        "model.timm_image.image_size": job.size,
        "env.batch_size": BATCH,  # its default of 128 makes too few steps in so short a job
        "env.per_gpu_batch_size": BATCH,
        "env.num_workers": 0,
        "env.num_workers_inference": 0,
        "optim.lr": job.rate,
        "optim.max_epochs": job.epochs,
        "optim.val_check_interval": 1.0,
        "optim.top_k_average_method": "best",
    }
    # Without a GPU, it would go back to float32.
    precision = "bf16-mixed" if job.in_bfloat16 else 32
    with (
        patch("autogluon.multimodal.learners.base.infer_precision", return_value=precision),
        tempfile.TemporaryDirectory() as folder,
    ):
        predictor = MultiModalPredictor("label", eval_metric="log_loss", path=f"{folder}/model")
        predictor.fit(train, tuning_data=val, hyperparameters=settings, seed=0)
        return np.asarray(predictor.predict_proba(scored[["path"]]).sort_index(axis=1), float)


if __name__ == "__main__":
    peer, images, job, out = sys.argv[1:]
    train = {"fastai": with_fastai, "AutoGluon": with_autogluon}[peer]
    np.save(out, train(pd.read_csv(images), Job(**json.loads(job))))
