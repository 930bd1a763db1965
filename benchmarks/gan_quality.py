"""How good the GAN's ungated samples are, and what each arm does. Reads no test image.

    python -m benchmarks.gan_quality --data PATH --split-file FILE --out RUN [--ways]

RUN's cached work is reused, and its settings are left as they were.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.arm_effects import arm_effects, effects_of_ways
from benchmarks.gate_checks import report_gate
from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.sampling import cap_per_class
from lesionforge.gan.judge import RealImages
from lesionforge.gan.quality import variety
from lesionforge.nets.device import Compute
from lesionforge.nets.features import FeatureExtractor, Features
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.engine.frames import classes_of, group_numbers, label_numbers, read_frame
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.sources.gan import training as gan_training
from lesionforge.pipeline.workers.local import local_workers

# Neither the discriminator, nor the snapshot choice, nor the gate uses this network.
OUTSIDER = Backbone(model="resnet18.a1_in1k")
REAL_PER_CLASS, SAMPLES_PER_CLASS, DRAWS = 500, 200, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--split-file", default="")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--ways", action="store_true", help="also try other uses of the samples")
    options = parser.parse_args()
    paths = {"data": options.data, "split_file": options.split_file}
    run = Run.configure(options.out, None, None, [], {k: v for k, v in paths.items() if v})
    with local_workers() as workers:
        run.execute(workers, until="compare")
        effects = [arm_effects(run), *(effects_of_ways(run, workers) if options.ways else [])]

    plan, path = run.plan(), run.cache.path
    store, samples = (
        open_pool(path(plan.first_fold.pool("real"))),
        read_frame(path(plan.first_fold.supplies["gan"].table)),
    )
    tables = [read_frame(path(plan.data.split[f"{part}.json"])) for part in ("train", "val")]
    classes = classes_of(tables[0])
    train, val = (
        RealImages(
            Selection.from_table({"real": store}, t), label_numbers(t, classes), group_numbers(t)
        )
        for t in tables
    )
    generated = open_pool(path(plan.first_fold.pool("gan")))
    summary = read_json(path(gan_training(plan.first_fold.fold)["summary.json"]))
    print(f"\nGAN training: {summary['seconds']:.0f} s")
    report_quality(generated, label_numbers(samples, classes), train, val, classes)
    report_gate(run.config, train, val, classes)
    print("\nChange from resample on validation, with 95% intervals over groups and seeds")
    print(pd.concat(effects).to_string(index=False))


def report_quality(
    samples: Pixels, asked: np.ndarray, train: RealImages, val: RealImages, classes: list[str]
) -> None:
    extract = FeatureExtractor(OUTSIDER, samples.shape[1], Compute())
    real, unseen, drawn = map(extract, (train.images, val.images, Selection.of(samples)))
    on_real, on_samples, agreement = [], [], []
    for rng in map(np.random.default_rng, range(DRAWS)):
        rows = cap_per_class(train.labels, REAL_PER_CLASS, rng)
        judge = fit_judge(real[rows], train.labels[rows])
        on_real.append(recall_score(val.labels, judge.predict(unseen), average=None))
        agreement.append(recall_score(asked, judge.predict(drawn), average=None))
        rows = cap_per_class(asked, SAMPLES_PER_CLASS, rng)
        pupil = fit_judge(drawn[rows], asked[rows])
        on_samples.append(recall_score(val.labels, pupil.predict(unseen), average="macro"))
    print(
        f"Balanced accuracy on validation: {np.mean(on_samples):.3f} trained on samples, "
        f"{np.mean(on_real):.3f} trained on real ({np.mean(on_samples) / np.mean(on_real):.0%})"
    )
    varieties = [
        variety(drawn[asked == label]) / variety(real[train.labels == label])
        for label in range(len(classes))
    ]
    table = {
        "samples put in their class": np.mean(agreement, axis=0),
        "validation images put in their class": np.mean(on_real, axis=0),
        "variety, as a share of real": varieties,
    }
    print(pd.DataFrame(table, classes).T.map("{:.0%}".format).to_string())


def fit_judge(features: Features, labels: np.ndarray) -> Pipeline:
    regression = LogisticRegression(alpha=100, class_weight="balanced", max_iter=500)
    return make_pipeline(StandardScaler(), regression).fit(features, labels)


if __name__ == "__main__":
    main()
