"""timm's own way to fine-tune on a GPU: its loader, mixed precision, channels-last and compiling.

    python -m benchmarks.timm_peer IMAGES.csv MODEL --steps N --rate R [--no-compile]

The table has the columns `path`, `label` (a number) and `split`. It prints validation macro AUC.
"""

import argparse
import os
from typing import Any

import pandas as pd
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from sklearn.metrics import roc_auc_score
from timm.data import create_loader
from timm.optim import create_optimizer_v2
from timm.scheduler import CosineLRScheduler

SIZE, BATCH = 224, 64


class Files(torch.utils.data.Dataset):
    transform: Any  # timm's loader sets it

    def __init__(self, table: pd.DataFrame) -> None:
        self._rows = list(zip(table["path"], table["label"], strict=True))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self._rows[index]
        return self.transform(Image.open(path).convert("RGB")), label


def fine_tune(table: pd.DataFrame, name: str, steps: int, rate: float, compiled: bool) -> float:
    """It gets lesionforge's class mix, optimiser and rate."""
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    train, val = (table[table["split"] == part] for part in ("train", "val"))
    weights = train.groupby("label")["label"].transform("size") ** -0.5
    drawn = train.sample(steps * BATCH, replace=True, weights=weights, random_state=0)
    model: Any = timm.create_model(name, pretrained=True, num_classes=table["label"].nunique())
    model.to("cuda", memory_format=torch.channels_last)
    forward = torch.compile(model) if compiled else model
    optimizer = create_optimizer_v2(model, "adamw", rate, weight_decay=0.05)
    schedule = CosineLRScheduler(optimizer, steps, warmup_t=steps // 10, t_in_epochs=False)
    options: dict[str, Any] = {name: model.pretrained_cfg[name] for name in ("mean", "std")}
    options |= {"input_size": (3, SIZE, SIZE), "batch_size": BATCH, "persistent_workers": False}
    options |= {"num_workers": max(1, (os.cpu_count() or 1) - 2), "pin_memory": True}
    augment: dict[str, Any] = {"vflip": 0.5, "scale": (0.5, 1.0), "color_jitter": 0.15}

    loader: Any = create_loader(Files(drawn), is_training=True, **augment, **options)  # type: ignore[arg-type]
    for step, (images, labels) in enumerate(loader, 1):
        schedule.step_update(step)
        with torch.autocast("cuda", torch.bfloat16):
            logits = forward(images.contiguous(memory_format=torch.channels_last))
        optimizer.zero_grad()
        F.cross_entropy(logits.float(), labels).backward()
        optimizer.step()

    model.eval()
    loader = create_loader(Files(val), crop_pct=1.0, **options)  # type: ignore[arg-type]
    with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
        outputs = torch.cat([model(images).float().softmax(1) for images, _ in loader])
    return float(roc_auc_score(val["label"], outputs.cpu().numpy(), multi_class="ovr"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=pd.read_csv)
    parser.add_argument("model")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, required=True)
    parser.add_argument("--no-compile", action="store_true")
    given = parser.parse_args()
    print(fine_tune(given.table, given.model, given.steps, given.rate, not given.no_compile))
