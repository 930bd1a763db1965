"""Data sets of other sizes and shapes, made from HAM10000. They serve for timing, not accuracy."""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.timing import set_options

_CROPS = 10
_DEMO = ["--preset", "demo", "--set", "audit.size=56"]
_FEWER_MODELS = (
    *("image_size=128", "gan.total_kimg=0.5", "gan.snapshots=1"),
    *("compare.arms=bank+gan", "compare.seeds=0", "compare.recipe={size=32, checks=1}"),
    *("train.backbones=mobilenetv3_small", "train.recipe={size=32, checks=1, views=1}"),
)


@dataclass(frozen=True)
class Input:
    folder: Path
    options: list[str]
    """Of the run, besides its data."""
    evaluated: int = 10**9
    """The most test images that `evaluate` gets."""
    left_out: tuple[str, ...] = ()
    """Commands that would refuse this input."""


@dataclass
class Inputs:
    ham10000: Path
    split_file: Path | None
    photos: Path
    scratch: Path

    def by_name(self) -> dict[str, Callable[[], Input]]:
        return {
            "100": self.hundred,
            "ham10000": self.whole,
            "tenfold": self.tenfold,
            "2-classes": self.two_classes,
            "50-classes": self.fifty_classes,
            "photographs": self.photographs,
        }

    def hundred(self) -> Input:
        counts = {"nv": 60, "mel": 25, "bcc": 15}
        rows = pd.concat(self._table[self._table["dx"] == dx].head(n) for dx, n in counts.items())
        return Input(linked(self.scratch / "100", rows["path"], rows["dx"]), [])

    def whole(self) -> Input:
        split = ["--split-file", str(self.split_file)] * bool(self.split_file)
        return Input(self.ham10000, split, evaluated=250)

    def tenfold(self) -> Input:
        (folder := self.scratch / "tenfold").mkdir()
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(_write_crops, folder), self._table["path"], chunksize=100))
        table = self._table[["image_id", "lesion_id", "dx"]]
        crops = (table.assign(image_id=table["image_id"] + f"_{n}") for n in range(_CROPS))
        pd.concat(crops).to_csv(folder / "labels.csv", index=False)
        # The gate keeps none of so short a GAN's samples.
        return Input(folder, _DEMO + set_options(_FEWER_MODELS), left_out=("sample",))

    def two_classes(self) -> Input:
        return Input(self.ham10000, _DEMO + set_options(["labels.as_malignancy=true"]))

    def fifty_classes(self) -> Input:
        labels = self._table["dx"] + " on " + self._table["localization"]
        kept = labels.isin(labels.value_counts().index[:50])
        folder = linked(self.scratch / "50", self._table["path"][kept], labels[kept])
        self._table[kept][["image_id", "lesion_id"]].to_csv(folder / "lesions.csv", index=False)
        return Input(folder, _DEMO)

    def photographs(self) -> Input:
        (folder := self.scratch / "photographs").mkdir()
        sources = islice(cycle(sorted(self.photos.glob("*.jpg"))), 200)
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(_write_photograph, folder), sources, range(200)))
        # The gate keeps none of the samples that a GAN draws from such tiles.
        return Input(folder, _DEMO + set_options(["image_size=224"]), left_out=("sample",))

    @cached_property
    def _table(self) -> pd.DataFrame:
        table = pd.read_csv(self.ham10000 / "HAM10000_metadata.csv")
        paths = {path.stem: path for path in self.ham10000.rglob("*.jpg")}
        return table.assign(path=table["image_id"].map(paths))


def linked(folder: Path, paths: Iterable[Path], labels: Iterable[str]) -> Path:
    """One folder a class, of links to these files."""
    for path, label in zip(paths, labels, strict=True):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / path.name).symlink_to(path.resolve())
    return folder


def enlarged(photo: Path) -> Image.Image:
    return Image.open(photo).resize((6000, 4000), Image.Resampling.BICUBIC)


def tiled(photo: Path) -> Image.Image:
    """6000 x 4000 from 600 x 450, with detail in every pixel."""
    return Image.fromarray(np.tile(np.asarray(Image.open(photo)), (9, 10, 1))[:4000])


def _write_crops(folder: Path, path: Path) -> None:
    image = Image.open(path)
    for number in range(_CROPS):
        left, top = (image.width * step // 16 for step in divmod(number, 3))
        box = left, top, left + image.width * 3 // 4, top + image.height * 3 // 4
        image.crop(box).save(folder / f"{path.stem}_{number}.jpg", quality=90)


def _write_photograph(folder: Path, photo: Path, number: int) -> None:
    """Each is cut differently, or the run would join them as copies."""
    (own := folder / ("rare" if number % 4 == 0 else "common")).mkdir(exist_ok=True)
    tiled(photo).crop((number, 0, 6000, 4000)).save(own / f"{number}.jpg", quality=92)
