"""The speed benchmark's jobs that train. Accuracy is read on validation only."""

import shutil
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from benchmarks import peers
from benchmarks.timing import Bench, Row, lesionforge, seconds
from lesionforge.ensemble.metrics import macro_auc
from lesionforge.ensemble.settings import Recipe
from lesionforge.nets.device import Compute, fastest_precision, pick_device, tune_process
from lesionforge.pipeline.runs.probe import measure
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.machine import cores

SIZE = 96


def frozen(bench: Bench) -> Iterator[Row]:
    steps = 20 * int((bench.images["split"] == "train").sum()) // 32
    recipe = Recipe(model="mobilenetv2", size=SIZE, batch=32, steps=steps, views=1)
    plain, wanted = peers.frozen_phase(bench.images, recipe)
    ours, reached = one_model(bench, recipe.model, f"steps=0, frozen_steps={steps}")
    yield f"20 frozen epochs from JPEGs: macro AUC {reached:.3f} against {wanted:.3f}", ours, plain


def one_model(bench: Bench, model: str, recipe: str) -> tuple[float, float]:
    """Seconds and validation macro AUC of a run from nothing, start-up included."""
    shutil.rmtree(bench.scratch / "one", ignore_errors=True)
    command = bench.command(
        "one",
        *(f"image_size={SIZE}", "compare.arms=[]", f"train.backbones={model}"),
        f"compute.threads={cores()}",
        f"train.recipe={{size={SIZE}, start_size=0, batch=32, checks=1, views=2}}",
        f"train.per_backbone.{model}={{{recipe}}}",
    )
    spent = seconds(partial(lesionforge, *command, "--until", "train"))
    run = Run.open(bench.scratch / "one")
    (member,) = run.plan().training.trained.values()
    labels = bench.images["label"][bench.images["split"] == "val"].to_numpy()
    return spent, macro_auc(labels, np.load(run.cache.path(member["val.npy"])))


def compare(bench: Bench) -> Iterator[Row]:
    """Two arms and one seed: the time of the whole comparison grows with their number."""
    command = bench.command("compare", "compare.arms=none,resample", "compare.seeds=0")
    lesionforge(*command, "--until", "split")
    ours = seconds(lambda: lesionforge(*command, "--until", "compare"))

    table, recipe = bench.images, bench.run.config.compare.recipe
    training = table[table["split"] == "train"]
    files = peers.Files(training["path"].tolist(), training["label"].tolist(), recipe.size, True)
    sizes = training.groupby("label")["label"].transform("size")
    start = time.perf_counter()
    for power in (1, bench.run.config.balance.power):
        model = peers.create(recipe, table["label"].nunique())
        peers.train(model, recipe, files, (sizes ** (power - 1.0)).tolist(), workers=0)
        peers.predict(model, recipe, table["path"][table["split"] != "train"].tolist())
    yield "compare two arms", ours, time.perf_counter() - start


def rate(bench: Bench) -> Iterator[Row]:
    device, table = pick_device(), bench.images
    batch, steps, workers = (16, 6, 0) if device.type == "cpu" else (256, 120, cores())
    recipe = Recipe(model="resnet50", size=224, batch=batch, steps=steps)
    files = peers.Files(table["path"].tolist(), table["label"].tolist(), 224, augment=True)
    model = peers.create(recipe, table["label"].nunique()).to(device)
    ends = peers.train(model, recipe, files, [1.0] * len(files), workers)
    plain = float(np.diff(ends)[steps // 2 :].mean())
    compute = Compute(device, fastest_precision(device), bench.run.config.compute.graphs)
    tune_process(torch.get_num_threads())
    ours = measure(recipe, 224, compute).step_seconds
    work = f"train ResNet50 on 1,000 images of 224 px, {device}"
    yield work, ours * 1000 / batch, plain * 1000 / batch
