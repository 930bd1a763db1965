"""The default ensemble on a few images a class, against logistic regression on frozen DINOv2-S.

    python -m benchmarks.small_data RUN FOLDER [--per-class 20,80,300]

RUN is a run on all the data. Each size trains on that many of its training images, and keeps its
validation and test parts. The regression gets the best of its penalties on the test part itself.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lesionforge
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.splitting.fewer import fewer_images
from lesionforge.ensemble.metrics import macro_auc
from lesionforge.nets.features import FeatureExtractor
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.stages.training_job import own_compute

PENALTIES = (1, 10, 50, 300)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--per-class", default="20,80,300")
    options = parser.parse_args()
    run = Run.open(options.run)
    plan, path = run.plan(), run.cache.path
    train, val, test = (
        read_frame(path(plan.data.split[f"{p}.json"])) for p in ("train", "val", "test")
    )
    # A draw other than the one on which the settings were chosen.
    draws = {size: fewer_images(train, size, 7) for size in map(int, options.per_class.split(","))}
    paths = pd.read_csv(options.run / "manifest.csv").set_index("image_id")["path"]

    for size, few in draws.items():
        parts = {"train": few, "val": fewer_images(val, max(3, size // 7), 7), "test": test}
        data = options.folder / f"data-{size}"
        for part, table in parts.items():
            for label, image_id in zip(table["label"], table["image_id"], strict=True):
                link = data / part / label / Path(paths[image_id]).name
                link.parent.mkdir(parents=True, exist_ok=True)
                if not link.exists():
                    link.symlink_to(Path(run.config.data, paths[image_id]))
        start = time.monotonic()
        found = (
            lesionforge.run(options.folder / f"run-{size}", data, settings={"compare.arms": []})
            or {}
        )
        print(
            f"{size} a class, ours: {found['balanced_accuracy']:.3f} / {found['macro_auc']:.3f}",
            end="",
        )
        print(f" in {time.monotonic() - start:.0f} s", flush=True)

    extract = FeatureExtractor(
        Backbone(model="dinov2_small"), 224, own_compute("cpu", "bfloat16", 2)
    )
    store, largest, classes = open_pool(path(plan.data.real)), draws[max(draws)], classes_of(train)
    learnt, unseen = (extract(Selection.of(store, t["row"].to_numpy())) for t in (largest, test))
    for size, few in draws.items():
        scores, truth = [], label_numbers(test, classes)
        for penalty in PENALTIES:
            regression = LogisticRegression(alpha=penalty, class_weight="balanced", max_iter=1000)
            judge = make_pipeline(StandardScaler(), regression)
            judge.fit(learnt[largest.index.get_indexer(few.index)], label_numbers(few, classes))
            said = judge.predict_proba(unseen)
            scores.append([balanced_accuracy_score(truth, said.argmax(1)), macro_auc(truth, said)])
        print("{} a class, regression: {:.3f} / {:.3f}".format(size, *np.max(scores, axis=0)))


if __name__ == "__main__":
    main()
