"""Time and peak memory of every command, on inputs of many shapes. Run it on an idle machine.

    python -m benchmarks.commands HAM10000 --photos DIR --out DIR [--split-file FILE] [INPUT...]

--photos holds 600x450 JPEGs. The inputs, runs and exports stay in --out, which must be new.
"""

import argparse
import shutil
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

from benchmarks.costs import Cost, Trace
from benchmarks.inputs import Input, Inputs, linked
from benchmarks.timing import COMMAND
from lesionforge.pipeline.runs.run import Run

FROM_PYTHON = """
import sys, time, lesionforge
model = lesionforge.load(sys.argv[1])
for _ in range(2):
    start = time.perf_counter()
    model.predict(sys.argv[2])
print(time.perf_counter() - start)
"""
CALLS_FROM_PYTHON = {
    "export_paper": "export_paper(run, out)",
    "sample": "sample(run, out)",
    "compare": "compare(run, run, out)",
    "adapt": "adapt(run, data, out)",
}


def costs(given: Input, folder: Path) -> Iterator[tuple[str, Cost]]:
    def trace(*arguments: object) -> Trace:
        return Trace.of([*COMMAND, *arguments], folder)

    folder.mkdir()
    whole = trace("--data", given.folder, "--out", run := folder / "run", *given.options)
    yield "A run from nothing", whole.cost
    yield from ((f"  {name}", cost) for name, cost in whole.by_stage(Run.open(run)).items())

    images = pd.read_csv(run / "manifest.csv", dtype=str)
    images["path"] = [given.folder / path for path in images["path"]]
    one, test = images["path"][0], images[images["split"] == "test"]
    test = test.sample(min(len(test), given.evaluated), random_state=0)
    outside = linked(folder / "outside", test["path"], test["label"])
    thousand = thousand_files(folder / "thousand", images["path"].tolist())
    calls: dict[str, list[object]] = {
        "`--help`": ["--help"],
        "`status`": ["status", run],
        "A run with nothing to do": ["--out", run],
        "`--only report`": ["--out", run, "--only", "report"],
        "`review`": ["review", run],
        "`predict` 1 image": ["predict", run, one, "--csv", folder / "1.csv"],
        "`predict` 1,000": ["predict", run, thousand, "--csv", folder / "1000.csv"],
        "`evaluate`": ["evaluate", run, "--data", outside, "--out", folder / "evaluated"],
        "`export`": ["export", run, folder / "model"],
        "`export --onnx`": ["export", run, folder / "onnx", "--onnx"],
        "`export --images`": ["export", run, folder / "images", "--images"],
        "`export --paper`": ["export", run, folder / "paper", "--paper"],
        "`--dry-run`": ["--out", run, "--set", "train.recipe.rate=1e-4", "--dry-run"],
        "`sample`": ["sample", run, folder / "samples"],
        "`compare`": ["compare", run, run, "--out", folder / "compared"],
        "`adapt`": ["adapt", run, "--data", outside, "--out", folder / "adapted"],
        "`sweep`, one draw": ["sweep", run, "--per-class=5", "--draws=1", "--out", folder / "few"],
        "`audit`": ["audit", run],
        "`distil`": ["distil", run, folder / "student"],
    }
    for name, arguments in calls.items():
        if arguments[0] not in given.left_out:
            yield name, trace(*arguments).cost
    python = Trace.of([sys.executable, "-c", FROM_PYTHON, run, one], folder)
    further = float(python.output.split()[-1])
    yield "Python: load, 1 image", Cost(python.cost.seconds - further, python.cost.gigabytes)
    yield "Python: 1 more image", Cost(further, python.cost.gigabytes)
    for name, call in CALLS_FROM_PYTHON.items():
        if name in given.left_out:
            continue
        program = f"import sys, lesionforge; run, data, out = sys.argv[1:]; lesionforge.{call}"
        command = [sys.executable, "-c", program, run, outside, folder / f"python {name}"]
        yield f"Python: `{name}`", Trace.of(command, folder).cost
    for large in (thousand, folder / "images"):
        shutil.rmtree(large)


def thousand_files(folder: Path, paths: list[Path]) -> Path:
    """Hard links to copies, because `predict` would see through symbolic ones."""
    folder.mkdir()
    copies = [shutil.copyfile(path, folder / f"{n}.jpg") for n, path in enumerate(paths[:1000])]
    for number, copy in enumerate(islice(cycle(copies), 1000 - len(copies)), len(copies)):
        (folder / f"{number}.jpg").hardlink_to(copy)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ham10000", type=Path)
    parser.add_argument("names", nargs="*", metavar="INPUT", help="by default, all")
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--split-file", type=Path)
    options = parser.parse_intermixed_args()
    makers = Inputs(options.ham10000, options.split_file, options.photos, options.out).by_name()
    if set(options.names) - set(makers):
        parser.error(f"an input is one of {', '.join(makers)}")
    options.out.mkdir(parents=True)
    table: dict[str, dict[str, str]] = {}
    for name in options.names or makers:
        for work, cost in costs(makers[name](), options.out / f"on {name}"):
            print(f"{name}, {work.strip()}: {cost}", file=sys.stderr)
            table.setdefault(work, {})[name] = str(cost)
    names = options.names or list(makers)
    print(f"| | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for work, cells in table.items():
        print(f"| {work} | {' | '.join(cells.values())} |")


if __name__ == "__main__":
    main()
