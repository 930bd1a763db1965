"""Speed on a GPU: the time of a step, and a whole fine-tuning beside timm's.

    python -m benchmarks.gpu RUN steps peer

RUN is a run of the `full` preset that is done up to `split`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import Bench, lesionforge, seconds
from lesionforge.ensemble.metrics import macro_auc
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.nets.settings import SHORT_NAMES
from lesionforge.pipeline.runs.preflight import time_loop
from lesionforge.pipeline.runs.run import Run

PEER_MODEL, PEER_STEPS, PEER_RATE = "resnet50", 1000, 4e-4


def steps(bench: Bench) -> None:
    config = bench.run.config
    print(f"GAN: {time_loop(config.gan, config).step_seconds * 1000:.1f} ms a step")
    for name in config.train.backbones:
        if isinstance(recipe := config.train.recipe_for(name), Recipe):
            pace = time_loop(recipe.model_copy(update={"weights": "random"}), config)
            print(f"{name}: {recipe.batch / pace.step_seconds:,.0f} images/s")


def peer(bench: Bench) -> None:
    """Each from the start of its process, with the same rate, one view and a light augmentation."""
    light = [f"augment.{name}={json.dumps(value)}" for name, value in AugmentSettings()]
    settings = "compare.arms=[]", f"train.backbones={PEER_MODEL}", "train.means={}", *light
    command = bench.command("one", *settings, "train.recipe.checks=1", "train.recipe.views=1")
    labels = bench.images["label"][bench.images["split"] == "val"].to_numpy()
    for start, count in (("from nothing", PEER_STEPS), ("again", PEER_STEPS // 2)):
        recipe = f"train.per_backbone.{PEER_MODEL}={{steps={count}, rate={PEER_RATE}}}"
        spent = seconds(partial(lesionforge, *command, "--set", recipe, "--until", "train"))
        run = Run.open(bench.scratch / "one")
        (member,) = run.plan().training.trained.values()
        auc = macro_auc(labels, np.load(run.cache.path(member["val.npy"])))
        result = f"validation macro AUC {auc:.3f} in {spent:.0f} s"
        print(f"lesionforge {start}, {count} steps: {result}", flush=True)

    bench.images.to_csv(table := bench.scratch / "images.csv")
    theirs = [sys.executable, "-m", "benchmarks.timm_peer", str(table), SHORT_NAMES[PEER_MODEL]]
    theirs += [f"--steps={PEER_STEPS}", f"--rate={PEER_RATE}"]
    for name, options in {"timm, compiled": [], "timm, not compiled": ["--no-compile"]}.items():
        began = time.perf_counter()
        auc = float(subprocess.check_output([*theirs, *options]))
        spent = time.perf_counter() - began
        print(f"{name}: validation macro AUC {auc:.3f} in {spent:.0f} s", flush=True)


def main() -> None:
    jobs = {"steps": steps, "peer": peer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs:
            jobs[job](Bench(Run.open(options.run), Path(), Path(scratch)))


if __name__ == "__main__":
    main()
