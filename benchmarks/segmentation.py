"""The active contour against reference masks.

    python -m benchmarks.segmentation IMAGES MASKS

MASKS holds `<image>_segmentation.png`. The contour was tuned on every second one, from the first.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from lesionforge.data.pixels.images import decode
from lesionforge.data.pixels.segmentation import lesion_mask
from lesionforge.pipeline.settings.machine import cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("masks", type=Path)
    options = parser.parse_args()
    files = {path.stem: path for path in options.images.rglob("*.jpg")}
    masks, images = sorted(options.masks.glob("*_segmentation.png")), []
    for mask in masks:
        with files[mask.stem.removesuffix("_segmentation")].open("rb") as file:
            images.append(decode(file, 224))
    start = time.perf_counter()
    with ThreadPoolExecutor(cores()) as pool:
        found = np.stack(list(pool.map(lesion_mask, images)))
    pace = len(images) / (time.perf_counter() - start)
    truth = np.stack(
        [np.asarray(Image.open(m).convert("L").resize((224, 224))) > 127 for m in masks]
    )
    dice = 2 * (found & truth).sum((1, 2)) / (found.sum((1, 2)) + truth.sum((1, 2)))
    print(f"Mean Dice {dice.mean():.3f}, and {dice[1::2].mean():.3f} on the other half.")
    print(f"{pace:.0f} images/s.")


if __name__ == "__main__":
    main()
