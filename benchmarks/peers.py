"""The plain way to do each job: Pillow, a DataLoader with imgaug, and timm.

It trains in the precision that lesionforge does, and channels-last.
"""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler

from lesionforge.data.balancing.bank import load_imgaug
from lesionforge.ensemble.settings import Recipe
from lesionforge.ensemble.views import views_of
from lesionforge.nets.device import Compute, fastest_precision


def open_and_resize(path: Path, size: int) -> np.ndarray:
    return np.array(Image.open(path).convert("RGB").resize((size, size), Image.Resampling.HAMMING))


class Files(Dataset):
    def __init__(self, paths: Sequence[Path], labels: Sequence[int], size: int, augment: bool):
        self.paths, self.labels, self.size = paths, labels, size
        iaa = load_imgaug()
        light = [
            iaa.Fliplr(0.5),
            iaa.Affine(rotate=(-180, 180), scale=(0.95, 1.33), mode="reflect"),
            iaa.Multiply((0.85, 1.15)),
            iaa.LinearContrast((0.85, 1.15)),
        ]
        self.transform = iaa.Sequential(light if augment else [])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = self.transform(image=open_and_resize(self.paths[index], self.size))
        pixels = torch.from_numpy(np.ascontiguousarray(image)).permute(2, 0, 1)
        return ((pixels / 255 - 0.45) / 0.225).contiguous(), self.labels[index]


def create(recipe: Recipe, classes: int) -> torch.nn.Module:
    size = {"img_size": recipe.size} if "vit" in recipe.timm_name else {}
    return timm.create_model(recipe.timm_name, True, num_classes=classes, **size)  # type: ignore[arg-type]


def train(
    model: torch.nn.Module, recipe: Recipe, files: Files, weights: Sequence[float], workers: int
) -> list[float]:
    """Returns the time at which each step ended."""
    device = next(model.parameters()).device
    sampler = WeightedRandomSampler(weights, recipe.steps * recipe.batch)
    optimizer = torch.optim.AdamW(model.parameters(), recipe.rate, weight_decay=recipe.weight_decay)
    model.train(next(model.parameters()).requires_grad)  # frozen statistics stay frozen too
    model.to(memory_format=torch.channels_last)
    ends, compute = [], Compute(device, fastest_precision(device))
    for images, labels in DataLoader(files, recipe.batch, sampler=sampler, num_workers=workers):
        optimizer.zero_grad()
        with compute.autocast():
            logits = model(images.to(device, memory_format=torch.channels_last))
        loss = F.cross_entropy(logits.float(), labels.to(device))
        loss.backward()
        optimizer.step()
        loss.item()
        ends.append(time.perf_counter())
    return ends


@torch.no_grad()
def predict(model: torch.nn.Module, recipe: Recipe, paths: Sequence[Path]) -> Tensor:
    model.eval()
    loader = DataLoader(Files(paths, [0] * len(paths), recipe.size, augment=False), 32)
    means = []
    for images, _ in loader:
        views = views_of(images, recipe.views, recipe.close_up)
        means.append(torch.stack([model(view.contiguous()).softmax(1) for view in views]).mean(0))
    return torch.cat(means)


def frozen_phase(table: pd.DataFrame, recipe: Recipe) -> tuple[float, float]:
    """Seconds and validation macro AUC of training the head alone for `recipe.steps`."""
    start = time.perf_counter()
    torch.manual_seed(0)
    training, val = (table[table["split"] == part] for part in ("train", "val"))
    model = create(recipe, table["label"].nunique()).requires_grad_(False)
    model.get_classifier().requires_grad_(True)  # type: ignore[operator]
    files = Files(training["path"].tolist(), training["label"].tolist(), recipe.size, True)
    train(model, recipe, files, [1.0] * len(files), workers=0)
    auc = roc_auc_score(
        val["label"], predict(model, recipe, val["path"].tolist()), multi_class="ovr"
    )
    return time.perf_counter() - start, float(auc)
