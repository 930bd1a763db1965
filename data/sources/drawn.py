"""Drawn, lesion-like pictures for the demo and the tests. They prove plumbing, not accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.seeds import derive_rng


@dataclass(frozen=True)
class _Look:
    colour: tuple[int, int, int]
    raggedness: float
    blotches: float


_LOOKS = {
    "drawn_mole": _Look((135, 88, 62), 0.04, 10),
    "drawn_ragged": _Look((108, 70, 60), 0.11, 22),
    "drawn_scaly": _Look((165, 118, 88), 0.06, 24),
    "drawn_red": _Look((165, 70, 80), 0.04, 12),
}
DEMO_COUNTS = {"drawn_mole": 480, "drawn_ragged": 120, "drawn_scaly": 80, "drawn_red": 40}


def draw_lesion(label: str, lesion_seed: int, view: int = 0, size: int = 96) -> Pixels:
    look, rng = _LOOKS[label], derive_rng(label, lesion_seed)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j] + rng.normal(0, 0.1, (2, 1, 1))
    angle = np.arctan2(y, x) + view
    waves = sum(rng.normal() * np.sin(k * angle + rng.uniform(0, 7)) for k in range(2, 7))
    radius = rng.uniform(0.35, 0.65) * np.exp(look.raggedness * waves)
    inside = (1 / (1 + np.exp((np.hypot(x, y) - radius) * 22)))[..., None]
    coarse = Image.fromarray(rng.normal(size=(12, 12)).astype(np.float32))
    blotches = np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))[..., None]
    skin = np.array([222, 178, 160]) * rng.uniform(0.8, 1.08) + rng.normal(0, 5, 3)
    lesion = np.array(look.colour) + rng.normal(0, 9, 3) + rng.normal(0, 12)
    picture = skin * (1 - inside) + (lesion + look.blotches * blotches) * inside
    grain = derive_rng(label, lesion_seed, view).normal(0, 2, picture.shape)
    return (picture + grain).clip(0, 255).astype(np.uint8)


def draw_data_set(folder: Path, counts: Mapping[str, int] = DEMO_COUNTS, size: int = 96) -> None:
    """Images and a label table. One lesion in four is drawn twice."""
    (folder / "images").mkdir(parents=True)
    rows: list[tuple[str, str, str]] = []
    for label, count in counts.items():
        for number in range(count):
            view = int(number % 5 == 4)
            image_id, lesion = f"drawn_{len(rows):04}", number - view
            picture = Image.fromarray(draw_lesion(label, lesion, view, size))
            picture.save(folder / "images" / f"{image_id}.jpg", quality=95)
            rows.append((image_id, label, f"lesion_{len(rows) - view:04}"))
    table = pd.DataFrame(rows, columns=["image_id", "label", "lesion_id"])
    table.to_csv(folder / "labels.csv", index=False)
