"""The five papers' presets on HAM10000, split by lesion and by image, cut down for two cores.

    python -m benchmarks.papers --data HAM10000 --out FOLDER [--random MODEL...] [PRESET...]

`--random` names networks whose pretrained weights cannot be had. It resumes where it stopped.
"""

import argparse
import shutil
from pathlib import Path

import pandas as pd

from benchmarks.timing import lesionforge, set_options
from lesionforge.pipeline.settings.resolve import resolve

# Far fewer steps need higher rates. These were set beforehand, and not tuned.
REDUCED = {
    "ensemble-cgan": [
        "train.recipe={size=48, steps=200, rate=3e-3, checks=1}",
        "train.per_backbone.vgg16.rate=1e-3",
        "compare={seeds=0, recipe={size=48, steps=200}}",
        "gan={size=32, total_kimg=4, snapshots=1}",
    ],
    "thesis": [
        "train.recipe={size=48, frozen_steps=100, frozen_rate=5e-3, steps=150, checks=1}",
        "train.recipe.rate=5e-4",
        "train.per_backbone={vgg16.rate=1e-4, vgg19.rate=1e-4}",
    ],
    "hybrid-features": [
        "train.recipe={size=64, steps=60, rate=3e-3, checks=1}",
        "train.per_backbone.vgg19={size=32, rate=1e-4}",
    ],
    "vgg-kfold": [
        "split.folds=2",
        "train.recipe={size=32, steps=60, rate=1e-4, head_factor=1, checks=2, patience=1}",
        "train.per_backbone.alexnet.size=64",
    ],
    "compact-cnn": [
        "train.recipe={steps=60, batch=32, rate=3e-4, checks=1}",
        "train.per_backbone.compact_cnn={steps=500, batch=128, rate=1e-3}",
    ],
}


def scores(preset: str, by: str, data: Path, out: Path, random: list[str]) -> pd.DataFrame:
    """Both splits use one run, and so share its images and features."""
    config = resolve(preset=preset)
    settings = ["image_size=96", *REDUCED[preset], f"split.by={by}", "fit_to_data=[]"]
    settings += [
        f"train.per_backbone.{name}.weights=random"
        for name in random
        if name in config.train.backbones
    ]
    changes = set_options(settings)
    lesionforge("--data", data, "--out", out / preset, "--preset", preset, *changes)
    shutil.copytree(out / preset / "tables", out / f"{preset} by {by}", dirs_exist_ok=True)
    table = pd.read_csv(out / preset / "tables/scores.csv", keep_default_na=False)
    table["paper"] = [
        None if variant else config.paper.on_ham10000.get(model, {}).get(arm, {}).get("accuracy")
        for model, variant, arm in table[["model", "variant", "arm"]].to_numpy()
    ]
    table = table.set_index(["model", "variant", "arm"])
    return table[["paper", "accuracy", "balanced_accuracy"]].astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", default=list(REDUCED))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--random", nargs="+", default=[], metavar="MODEL")
    options = parser.parse_args()
    for preset in options.presets:
        image, group = (
            scores(preset, by, options.data, options.out, options.random)
            for by in ("image", "group")
        )
        table = pd.concat({"by image": image, "by lesion": group.drop(columns="paper")}, axis=1)
        print(f"\n{preset}\n{table.to_string(float_format='%.3f', na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
