"""The arm comparison on a Dask cluster of one worker, and of two. Run it on an idle machine.

    python -m benchmarks.workers RUN [--set KEY=VALUE]...

RUN gives the data and the settings. The cluster is on this machine, and listens on loopback.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from distributed import LocalCluster

from benchmarks.timing import Bench, lesionforge, seconds
from lesionforge.pipeline.runs.run import Run


def compare_on(workers: int, bench: Bench, settings: list[str]) -> tuple[float, list[str]]:
    """Seconds from the finished gate to the choice, and the digests of the members' weights."""
    command = bench.command(str(workers), *settings)
    lesionforge(*command, "--until", "gate")
    private = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **private) as cluster:
        on_cluster = "--scheduler", cluster.scheduler_address
        spent = seconds(partial(lesionforge, *command, "--until", "compare", *on_cluster))
    run = Run.open(bench.scratch / str(workers))
    weights = (task["weights.safetensors"] for task in run.plan().training.compared.values())
    return spent, [run.cache.digests.of(run.cache.path(file)) for file in weights]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Run.open(options.run), Path(), Path(scratch))
        (one, first), (two, second) = (compare_on(count, bench, options.set) for count in (1, 2))
    print(f"{len(first)} members: {one:.0f} s on one worker, {two:.0f} s on two: {one / two:.2f}x.")
    print(f"Their weights are {'the same' if first == second else 'DIFFERENT'}.")


if __name__ == "__main__":
    main()
