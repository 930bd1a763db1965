"""lesionforge beside the plain way to do the same job. Run it on an idle machine.

    python -m benchmarks.speed RUN [--photos FOLDER] [JOB...]

RUN is a finished run on a folder of images. `ingest` needs --photos, a folder of 600x450 JPEGs.
`rate` uses a GPU where there is one.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.inputs import enlarged, tiled
from benchmarks.timing import Bench, Row, lesionforge, seconds
from benchmarks.training_speed import compare, frozen, rate
from lesionforge.data.pixels.store import build_store
from lesionforge.ensemble.settings import Recipe
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.settings.machine import cores


def ingest(bench: Bench) -> Iterator[Row]:
    small, scratch = sorted(bench.photos.glob("*.jpg")), bench.scratch
    for number, path in enumerate(small[:4]):
        enlarged(path).save(scratch / f"enlarged{number}.jpg", quality=92)
        tiled(path).save(scratch / f"tiled{number}.jpg", quality=92)
    sets = {
        "1,000 JPEGs of 600x450": islice(cycle(small), 1000),
        "24 smooth JPEGs of 6000x4000": islice(cycle(scratch.glob("enlarged*")), 24),
        "24 detailed JPEGs of 6000x4000": islice(cycle(scratch.glob("tiled*")), 24),
    }
    for name, files in sets.items():
        yield f"ingest {name}", *_ingest_seconds(list(files), scratch / "store.npy")


def _ingest_seconds(paths: list[Path], store: Path) -> tuple[float, float]:
    names = list(map(str, paths))
    ways = (
        lambda: build_store(store, names, lambda n: Path(n).read_bytes(), 224, cores()),
        lambda: np.save(store, [peers.open_and_resize(path, 224) for path in paths]),
    )
    # In turns, so that a slow minute of the machine costs both alike.
    ours, plain = np.median([[seconds(way) for way in ways] for _ in range(5)], axis=0)
    return ours, plain


def predict(bench: Bench) -> Iterator[Row]:
    run, table, scratch = bench.run, bench.images, bench.scratch
    paths, train = table["path"][:1000].tolist(), run.config.train
    ours = seconds(
        lambda: lesionforge("predict", run.folder.path, *paths, "--csv", scratch / "p.csv")
    )
    start = time.perf_counter()
    for recipe in list(map(train.recipe_for, train.backbones)) * len(run.config.seeds):
        assert isinstance(recipe, Recipe), "the peer has networks only"
        peers.predict(peers.create(recipe, table["label"].nunique()), recipe, paths)
    yield f"predict {len(paths):,} images", ours, time.perf_counter() - start


def main() -> None:
    # `rate` is last, because it tunes this process's allocator, which would speed up the peers.
    jobs = {job.__name__: job for job in (ingest, predict, compare, frozen, rate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(jobs)}; default all")
    parser.add_argument("--photos", type=Path)
    options = parser.parse_args()
    wanted = options.jobs or list(jobs)
    if set(wanted) - set(jobs) or ("ingest" in wanted and not options.photos):
        parser.error("name known jobs, and give --photos for ingest")
    print("| Work | lesionforge, s | Peer, s | Times as fast |\n|---|---|---|---|")
    for job in (job for name, job in jobs.items() if name in wanted):
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Run.open(options.run), options.photos, Path(scratch))
            for work, ours, plain in job(bench):
                print(f"| {work} | {ours:.2f} | {plain:.2f} | {plain / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
