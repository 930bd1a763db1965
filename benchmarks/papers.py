"""The papers' presets on HAM10000 at their real size, split by image and by lesion.

    python -m benchmarks.papers PRESET --data HAM10000 --out FOLDER [--by image] [--set K=V]...

It resumes where it stopped.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.timing import lesionforge, set_options

SPLITS = ("image", "group")


def scores(preset: str, by: str, data: Path, out: Path, settings: list[str]) -> pd.DataFrame:
    """The comparison of arms is left out: no paper's figure comes from it."""
    run, changes = out / f"{preset}-by-{by}", ["compare.arms=[]", f"split.by={by}", *settings]
    lesionforge("--data", data, "--out", run, "--preset", preset, *set_options(changes))
    table = pd.read_csv(run / "tables/scores.csv", keep_default_na=False)
    table = table.set_index(["model", "variant", "arm"])
    return table[["accuracy", "macro_f1", "balanced_accuracy"]].astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--by", nargs="+", choices=SPLITS, default=SPLITS)
    options = parser.parse_args()
    for by in options.by:
        table = scores(options.preset, by, options.data, options.out, options.set)
        print(f"\nBy {by}\n{table.to_string(float_format='%.3f')}", flush=True)


if __name__ == "__main__":
    main()
