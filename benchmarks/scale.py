"""Time and peak memory of every stage as the data grows. Run it on an idle machine.

    python -m benchmarks.scale [--images 25000 100000] [--classes 4]

The images are drawn and the models train for a few steps, so this shows what the data's size costs.
"""

import argparse
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from PIL import Image

from benchmarks.timing import COMMAND, set_options
from data.drawn import DEMO_COUNTS, draw_lesion
from pipeline.stage_names import STAGES

STORED_SIZE = 128
SETTINGS = (
    *(f"image_size={STORED_SIZE}", "gan.total_kimg=0.5", "gan.snapshots=1"),
    *("compare.arms=bank+gan", "compare.seeds=0", "compare.recipe={size=32, checks=1}"),
    *("train.backbones=mobilenetv3_small", "train.recipe={size=32, checks=1, views=1}"),
)


def draw(path: Path) -> None:
    number, looks = int(path.stem), list(DEMO_COUNTS)
    Image.fromarray(draw_lesion(looks[number % len(looks)], number, size=48)).save(path, quality=90)


def make_data(folder: Path, images: int, classes: int) -> None:
    """Adds to the images that `folder` has. Half of them are of one class."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{number}.jpg" for number in range(images)]
    with ProcessPoolExecutor() as pool:
        list(pool.map(draw, [path for path in paths if not path.exists()], chunksize=500))
    rows = [(n, f"c{n % 2 and 1 + n // 2 % (classes - 1)}", n // 3) for n in range(images)]
    table = pd.DataFrame(rows, columns=["image_id", "label", "patient_id"])
    table.to_csv(folder / "labels.csv", index=False)


def cost(*arguments: object) -> tuple[float, float]:
    """Seconds, and the most GB that the processes held, without the file pages that they map."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            held = [each.memory_info() for each in [process, *process.children()]]
            peak = max(peak, sum(memory.rss - memory.shared for memory in held))
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, "lesionforge")
    return time.perf_counter() - start, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[25_000, 100_000])
    parser.add_argument("--classes", type=int, default=4)
    options = parser.parse_args()
    changes = set_options(SETTINGS)
    print(f"| Images | Store, GB | {' | '.join(STAGES)} |\n{'|---' * (len(STAGES) + 2)}|")
    with tempfile.TemporaryDirectory() as scratch:
        for images in sorted(options.images):
            make_data(data := Path(scratch, "data"), images, options.classes)
            run = ["--data", data, "--out", Path(scratch, str(images)), "--preset", "demo"]
            costs = [cost(*run, *changes, "--until", stage) for stage in STAGES]
            cells = " | ".join(f"{seconds:.0f} s, {memory:.1f} GB" for seconds, memory in costs)
            print(f"| {images:,} | {images * 3 * STORED_SIZE**2 / 1e9:.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
