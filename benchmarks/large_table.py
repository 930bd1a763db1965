"""The time and memory of reading a table as large as ISIC 2024's: 400,000 rows of 55 columns.

    python -m benchmarks.large_table FOLDER

The first call writes the table beside as many small blotchy images. The second reads the labels.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lesionforge.data.settings import LabelSettings
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.stages.ingest import read_labels

ROWS, NUMBER_COLUMNS = 400_000, 52


def write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    ids = [f"ISIC_{number:07}" for number in rng.permutation(ROWS)]
    facts = {
        "isic_id": ids,
        "target": (rng.random(ROWS) < 0.001).astype(int),
        "patient_id": rng.integers(1000, size=ROWS),
    }
    numbers = pd.DataFrame(rng.normal(20, 10, (ROWS, NUMBER_COLUMNS)).round(6)).add_prefix("tbp_")
    folder.mkdir(parents=True)
    pd.concat([pd.DataFrame(facts), numbers], axis=1).to_csv(folder / "metadata.csv", index=False)
    (folder / "image").mkdir()
    for name in ids:
        smooth = Image.fromarray(rng.integers(60, 220, (8, 8, 3), np.uint8)).resize(
            (32, 32), Image.Resampling.BICUBIC
        )
        smooth.save(folder / f"image/{name}.jpg")


def read(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        job, start = Job(Path(scratch), 1, "cpu"), time.monotonic()
        job.out.mkdir()
        read_labels(job, folder, LabelSettings())
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.monotonic() - start:.1f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    if data.exists():
        read(data)
    else:
        write(data)
        print("Written. Run this again to read it.")
