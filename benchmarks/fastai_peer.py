"""fastai's `fine_tune` with its usual augmentation, from image files to a validation macro AUC."""

import time

import pandas as pd
from fastai.vision import all as fastai
from sklearn.metrics import roc_auc_score


def fine_tune(
    table: pd.DataFrame, timm_name: str, size: int, epochs: int, rate: float
) -> tuple[float, float]:
    """Seconds and macro AUC. `table` has the columns `path`, `label` and `split`."""
    start = time.perf_counter()
    fastai.set_seed(0)
    table = table[table["split"] != "test"]
    loaders = fastai.DataBlock(
        blocks=(fastai.ImageBlock, fastai.CategoryBlock),
        get_x=fastai.ColReader("path"),
        get_y=fastai.ColReader("label"),
        splitter=fastai.ColSplitter("split", "val"),
        item_tfms=fastai.Resize(size),
        batch_tfms=fastai.aug_transforms(flip_vert=True),
    ).dataloaders(table.reset_index(drop=True).astype({"path": str}), bs=32, num_workers=0)
    learner = fastai.vision_learner(loaders, timm_name).to_channelslast(use_amp=False)
    with learner.no_bar(), learner.no_logging():
        learner.fine_tune(epochs, rate)
        probabilities, labels = learner.get_preds()
    auc = roc_auc_score(labels.numpy(), probabilities.numpy(), multi_class="ovr")
    return time.perf_counter() - start, float(auc)
