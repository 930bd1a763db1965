"""lesionforge beside the plain way to do the same job. Run it on an idle machine.

    python -m benchmarks.speed RUN [--photos FOLDER] [JOB...]

RUN is a finished run on a folder of images. `ingest` needs --photos, a folder of 600x450 JPEGs.
`rate` uses a GPU where there is one.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd
import torch
from PIL import Image

from benchmarks import peers
from data.store import build_store
from ensemble.settings import Recipe
from nets.device import fastest_precision, pick_device
from pipeline.machine import cores
from pipeline.probe import measure
from pipeline.run import Run

Row = tuple[str, float, float]
"""The work, our seconds, and the peer's."""


def seconds(work: Callable[[], object], trials: int = 1) -> float:
    return float(np.median(repeat(work, number=1, repeat=trials)))


def lesionforge(*arguments: object) -> None:
    script = Path(__file__).parents[1] / "run_pipeline.py"
    subprocess.run([sys.executable, script, *map(str, arguments)], check=True, capture_output=True)


def manifest_of(run: Run) -> pd.DataFrame:
    table = pd.read_csv(run.folder.path / "manifest.csv", dtype=str, keep_default_na=False)
    paths = [Path(run.config.data, path) for path in table["path"]]
    return table.assign(path=paths, label=pd.factorize(table["label"], sort=True)[0])


def commands(run: Run, photos: Path, scratch: Path) -> Iterator[Row]:
    top = str(run.folder.path)
    for name, arguments in {
        "--help": ["--help"],
        "status": ["status", top],
        "a run with nothing to do": ["--out", top],
    }.items():
        yield name, seconds(partial(lesionforge, *arguments), 5), np.nan


def ingest(run: Run, photos: Path, scratch: Path) -> Iterator[Row]:
    small = sorted(photos.glob("*.jpg"))
    for number, path in enumerate(small[:4]):
        large = Image.open(path).resize((6000, 4000), Image.Resampling.BICUBIC)
        large.save(scratch / f"enlarged{number}.jpg", quality=92)
        tiled = np.tile(np.asarray(Image.open(path)), (9, 10, 1))[:4000]
        Image.fromarray(tiled).save(scratch / f"tiled{number}.jpg", quality=92)
    sets = {
        "1,000 JPEGs of 600x450": islice(cycle(small), 1000),
        "24 smooth JPEGs of 6000x4000": islice(cycle(scratch.glob("enlarged*")), 24),
        "24 detailed JPEGs of 6000x4000": islice(cycle(scratch.glob("tiled*")), 24),
    }
    for name, files in sets.items():
        yield f"ingest {name}", *_ingest_seconds(list(files), scratch / "store.npy")


def _ingest_seconds(paths: list[Path], store: Path) -> tuple[float, float]:
    names = list(map(str, paths))
    ours = seconds(
        lambda: build_store(store, names, lambda n: Path(n).read_bytes(), 224, cores()), 3
    )
    plain = seconds(lambda: np.save(store, [peers.open_and_resize(path, 224) for path in paths]), 3)
    return ours, plain


def predict(run: Run, photos: Path, scratch: Path) -> Iterator[Row]:
    table = manifest_of(run)
    paths, train = table["path"][:1000].tolist(), run.config.train
    ours = seconds(
        lambda: lesionforge("predict", run.folder.path, *paths, "--csv", scratch / "p.csv")
    )
    start = time.perf_counter()
    for recipe in list(map(train.recipe_for, train.backbones)) * len(train.seeds):
        peers.predict(peers.create(recipe, table["label"].nunique()), recipe, paths)
    yield f"predict {len(paths):,} images", ours, time.perf_counter() - start


def compare(run: Run, photos: Path, scratch: Path) -> Iterator[Row]:
    """Two arms and one seed: the time of the whole comparison grows with their number."""
    shutil.copy(run.folder.config_file, scratch / "config.toml")
    command = ["--config", scratch / "config.toml", "--out", scratch / "run"]
    command += ["--set", "compare.arms=none,resample", "--set", "compare.seeds=0"]
    lesionforge(*command, "--until", "split")
    ours = seconds(lambda: lesionforge(*command, "--until", "compare"))

    table, recipe = manifest_of(run), run.config.compare.recipe
    training = table[table["split"] == "train"]
    files = peers.Files(training["path"].tolist(), training["label"].tolist(), recipe.size, True)
    sizes = training.groupby("label")["label"].transform("size")
    start = time.perf_counter()
    for power in (1, run.config.balance.power):
        model = peers.create(recipe, table["label"].nunique())
        peers.train(model, recipe, files, (sizes ** (power - 1.0)).tolist(), workers=0)
        peers.predict(model, recipe, table["path"][table["split"] != "train"].tolist())
    yield "compare two arms", ours, time.perf_counter() - start


def rate(run: Run, photos: Path, scratch: Path) -> Iterator[Row]:
    device, table = pick_device(), manifest_of(run)
    batch, steps, workers = (16, 6, 0) if device.type == "cpu" else (128, 120, cores())
    recipe = Recipe(model="resnet50", size=224, batch=batch, steps=steps)
    files = peers.Files(table["path"].tolist(), table["label"].tolist(), 224, augment=True)
    model = peers.create(recipe, table["label"].nunique()).to(device)
    ends = peers.train(model, recipe, files, [1.0] * len(files), workers)
    plain = float(np.diff(ends)[steps // 2 :].mean())
    ours = measure(recipe, 224, device.type, fastest_precision(device), torch.get_num_threads())
    yield (
        f"train ResNet50 on 1,000 images of 224 px, {device}",
        ours.step_seconds * 1000 / batch,
        plain * 1000 / batch,
    )


def main() -> None:
    # `rate` is last, because it tunes this process's allocator, which would speed up the peers.
    jobs = {job.__name__: job for job in (commands, ingest, predict, compare, rate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(jobs)}; default all")
    parser.add_argument("--photos", type=Path)
    options = parser.parse_args()
    wanted = options.jobs or list(jobs)
    if set(wanted) - set(jobs) or ("ingest" in wanted and not options.photos):
        parser.error("name known jobs, and give --photos for ingest")
    print("| Work | lesionforge, s | Plain, s | Times as fast |\n|---|---|---|---|")
    for job in (job for name, job in jobs.items() if name in wanted):
        with tempfile.TemporaryDirectory() as scratch:
            for work, ours, plain in job(Run.open(options.run), options.photos, Path(scratch)):
                peer = " | " if np.isnan(plain) else f"{plain:.2f} | {plain / ours:.1f}"
                print(f"| {work} | {ours:.2f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
