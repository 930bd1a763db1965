"""How many relabelled lesions `audit` puts among as many top rows.

lesionforge audit RUN && python -m benchmarks.planted_labels RUN
"""

import sys
import time
from pathlib import Path

import numpy as np

from lesionforge.ensemble.label_errors import suspects
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame
from lesionforge.pipeline.plan.audit_plan import audit_task
from lesionforge.pipeline.runs.run import Run

RELABELLED_SHARE = 0.03


def main() -> None:
    run = Run.open(Path(sys.argv[1]))
    plan, path, rng = run.plan(), run.cache.path, np.random.default_rng(0)
    table = read_frame(path(plan.data.split["usable.json"])).query("split != 'test'").reset_index()
    classes, lesions = classes_of(table), table["group"][table["split"] == "train"].unique()
    chosen = rng.choice(lesions, round(RELABELLED_SHARE * len(lesions)), replace=False)
    shifts = dict(zip(chosen, rng.integers(1, len(classes), len(chosen)), strict=True))
    shift = table["group"].map(shifts).fillna(0).astype(int)
    table["label"] = np.array(classes)[(label_numbers(table, classes) + shift) % len(classes)]

    start = time.monotonic()
    scores = suspects(np.load(path(audit_task(plan)["features.npy"]), mmap_mode="r"), table)[
        "score"
    ]
    wrong = shift > 0
    found = wrong[scores.nlargest(wrong.sum()).index].mean()
    print(f"{found:.0%} of {wrong.sum()} relabelled images, in {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
