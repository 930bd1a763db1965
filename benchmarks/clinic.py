"""A model at a clinic: what `adapt` gains, and how soon `predict` and `serve` answer.

    python -m benchmarks.clinic MODEL LOCAL LATER --photos FOLDER --out FOLDER [--draws 3]

LOCAL holds images and a `labels.csv` whose first column names them, one for each lesion. Each draw
adapts to 200 of those, and is scored on LATER. --photos holds 600x450 JPEGs.
"""

import argparse
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from benchmarks.commands import thousand_files
from benchmarks.costs import Trace
from benchmarks.inputs import linked
from benchmarks.timing import COMMAND, lesionforge

LESIONS, CLIENTS, REQUESTS = 200, 8, 80


def scores(model: Path, data: Path, out: Path) -> str:
    lesionforge("evaluate", model, "--data", data, "--out", out)
    found = json.loads((out / "metrics.json").read_text())
    malignancy = {row["measure"]: row["value"] for row in found["tables"]["malignancy"]}
    return (
        f"balanced accuracy {found['balanced_accuracy']:.3f}, macro AUC {found['macro_auc']:.3f}, "
        f"sensitivity {malignancy['sensitivity']:.3f}, specificity {malignancy['specificity']:.3f}"
    )


def adapting(model: Path, local: Path, later: Path, out: Path, draws: int) -> None:
    print(f"As trained: {scores(model, later, out / 'before')}", flush=True)
    table = pd.read_csv(local / "labels.csv", index_col=0)
    paths = {path.stem: path for path in local.rglob("*.jpg")}
    for draw in range(draws):
        few, adapted = table.sample(LESIONS, random_state=draw), out / f"adapted-{draw}"
        data = linked(out / f"local-{draw}", few.index.map(paths), few["label"])
        cost = Trace.of([*COMMAND, "adapt", model, "--data", data, "--out", adapted], out).cost
        print(f"Draw {draw}, {cost}: {scores(adapted, later, out / f'after-{draw}')}", flush=True)


def predicting(model: Path, photos: list[Path], out: Path) -> None:
    for name, images in {"1": photos[0], "1000": thousand_files(out / "photos", photos)}.items():
        command = [*COMMAND, "predict", model, images, "--csv", out / f"{name}.csv"]
        print(f"predict on {name}: {Trace.of(command, out).cost}", flush=True)


def serving(model: Path, photos: list[Path]) -> None:
    command = [*COMMAND, "serve", str(model), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            (address,) = re.findall(r"http://127\.0\.0\.1:\d+", server.stdout.readline())
            client = requests.Session()
            client.trust_env = False  # a proxy has no part in this

            def ask(photo: Path) -> tuple[float, object]:
                files, start = {"files": (photo.name, photo.read_bytes())}, time.perf_counter()
                answer = client.post(f"{address}/predict", files=files, timeout=60)
                answer.raise_for_status()
                return time.perf_counter() - start, answer.json()

            asked = [photos[number % len(photos)] for number in range(REQUESTS)]
            seconds, alone = zip(*map(ask, asked), strict=True)
            with ThreadPoolExecutor(CLIENTS) as clients:
                _, together = zip(*clients.map(ask, asked), strict=True)
        finally:
            server.terminate()
    same = sum(ours == theirs for ours, theirs in zip(alone, together, strict=True))
    print(f"serve: a median of {1000 * np.median(seconds):.0f} ms")
    print(f"{CLIENTS} clients at once: {same} of {REQUESTS} answers are the same")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "local", "later"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    photos = sorted(options.photos.rglob("*.jpg"))
    predicting(options.model, photos, options.out)
    serving(options.model, photos)
    adapting(options.model, options.local, options.later, options.out, options.draws)


if __name__ == "__main__":
    main()
