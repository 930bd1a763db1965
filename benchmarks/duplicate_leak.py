"""What the compact network scores when rare classes are repeated before the split, and after.

    python -m benchmarks.duplicate_leak RUN [--steps N]

RUN is any run that is done up to `split`. The pipeline itself never repeats before it splits.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.sampling import draw_evenly
from lesionforge.data.seeds import derive_rng
from lesionforge.ensemble.classifier import predict
from lesionforge.ensemble.feed import TrainingSet
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.metrics import measure
from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.batches import load_resized
from lesionforge.nets.device import Compute, fastest_precision, pick_device, tune_process
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.machine import cores
from lesionforge.pipeline.settings.resolve import resolve


def levelled(table: pd.DataFrame) -> pd.DataFrame:
    sizes = table.groupby("label")["label"].transform("size").to_numpy()
    return table.iloc[draw_evenly(1 / sizes, sizes.max() * table["label"].nunique(), derive_rng(0))]


def cut(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    test = derive_rng("cut").random(len(table)) < 0.2
    return table[~test], table[test]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    run, config = Run.open(options.run), resolve(preset="compact-cnn")
    recipe = Recipe(**config.train.recipe_for("compact_cnn").model_dump())
    recipe = recipe.model_copy(update={"steps": options.steps or recipe.steps, "checks": 1})
    data = run.plan().data
    table = read_frame(run.cache.path(data.split["usable.json"]))
    small = load_resized(Selection.of(open_pool(run.cache.path(data.real))), recipe.size)
    pool, classes = small.permute(0, 2, 3, 1).numpy(), classes_of(table)
    tune_process(cores())
    compute = Compute(device := pick_device(), fastest_precision(device))

    by_image, by_lesion = (
        cut(table),
        [table[(table["split"] == "test") == t] for t in (False, True)],
    )
    ways = {
        "before a split by image": cut(levelled(table)),
        "after a split by image": (levelled(by_image[0]), by_image[1]),
        "after a split by lesion": (levelled(by_lesion[0]), by_lesion[1]),
    }
    print("| Repeated | Test images also in training | Accuracy | Balanced accuracy |")
    print("|---|---|---|---|")
    for way, parts in ways.items():
        (images, labels), (test, truth) = (
            (Selection.of(pool, part["row"].to_numpy()), label_numbers(part, classes))
            for part in parts
        )
        training = TrainingSet(images, labels, np.ones(len(labels)), np.ones(len(labels)))
        unused = Validation(images.take(slice(64)), labels[:64])
        model, _ = fit(recipe, config.augment, classes, training, unused, 0, compute)
        output = predict(model, test, compute)
        scores, seen = measure(truth, output.argmax(1), output), np.isin(test.rows, images.rows)
        cells = [
            way,
            f"{seen.mean():.0%}",
            *(f"{scores[n][0]:.3f}" for n in ("accuracy", "balanced_accuracy")),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
