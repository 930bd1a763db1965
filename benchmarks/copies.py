"""How many copies the overlap check finds, how many other images it leaves out, and its time.

    python -m benchmarks.copies RUN [FOLDER ...] [--planted N] [--threads N]

RUN is any run that is done up to `split`. Each FOLDER of images is checked against its training and
validation images, by pictures alone, as the run would and as its export would. `--planted` also
changes N of those images in each of several ways.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps

from lesionforge.data.pixels.images import Pixels, decode, encode
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.seeds import derive_rng
from lesionforge.data.sources.listing import is_image
from lesionforge.data.splitting.copies import find_copies
from lesionforge.data.splitting.fingerprints import Fingerprints
from lesionforge.data.splitting.overlap import find_originals, find_overlap
from lesionforge.data.splitting.seen import Seen
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.runs.run import Run

_RNG = derive_rng("planted copies")


def cropped(photo: Image.Image, share: float) -> Image.Image:
    left, top = _RNG.uniform(0.2, 0.8, 2) * (1 - share) * photo.size
    return photo.crop((left, top, left + share * photo.width, top + share * photo.height))


def turned(photo: Image.Image) -> Image.Image:
    return photo.rotate(_RNG.uniform(0, 360), Image.Resampling.BICUBIC)


def recoloured(photo: Image.Image) -> Image.Image:
    tinted = (np.asarray(photo) / 255) ** _RNG.uniform(0.7, 1.4) * _RNG.uniform(0.8, 1.2, 3)
    photo = Image.fromarray((255 * tinted.clip(0, 1)).astype(np.uint8))
    return ImageEnhance.Color(photo).enhance(_RNG.uniform(0.5, 1.5))


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "recoloured": recoloured,
    "turned by any angle": turned,
    "cropped to 3/4 of each side": lambda photo: cropped(photo, 0.75),
    "cropped to 1/2 of each side": lambda photo: cropped(photo, 0.5),
    "flipped, turned, cropped to 3/4 and recoloured": lambda photo: recoloured(
        cropped(turned(ImageOps.mirror(photo)), 0.75)
    ),
}


def outside_sets(
    folders: list[Path], seen: Selection, planted: int, size: int
) -> Iterator[tuple[str, Pixels]]:
    for folder in folders:
        files = sorted(path for path in folder.rglob("*") if is_image(path.name))
        yield str(folder), np.stack([decode(io.BytesIO(file.read_bytes()), size) for file in files])
    for name, change in CHANGES.items() if planted else ():
        chosen = seen.take(_RNG.choice(len(seen), planted, replace=False)).pixels()
        # Back to the 4:3 of a camera first, since a turn then shears the stored square.
        photos = (change(Image.fromarray(image).resize((400, 300))) for image in chosen)
        jpegs = (encode(np.asarray(photo), "JPEG", quality=85) for photo in photos)
        yield name, np.stack([decode(io.BytesIO(jpeg), size) for jpeg in jpegs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--planted", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    run, threads = Run.open(options.run), options.threads
    data = run.plan().data
    pool = open_pool(run.cache.path(data.real))

    print("| Images | Seconds | CPU seconds | Links between copies |\n|---|---|---|---|")
    for count in (len(pool) // 4, len(pool)):
        images, start, cpu_start = Selection.of(pool[:count]), time.monotonic(), time.process_time()
        fingerprints = Fingerprints.of(images, threads=threads)
        links = len(find_copies(images, fingerprints, threads))
        seconds = f"{time.monotonic() - start:.0f} | {time.process_time() - cpu_start:.0f}"
        print(f"| {count:,} | {seconds} | {links:,} |", flush=True)

    table = read_frame(run.cache.path(data.split["usable.json"])).query("split != 'test'")
    rows = table["row"].to_numpy()
    seen = Seen.of(table, fingerprints.hashes[rows])
    originals = find_originals(seen, pool, fingerprints)
    print("\n| Set | Images | Left out by the run (1st, 2nd of each two) | By its export |")
    print("|---|---|---|---|")
    sets = outside_sets(options.folders, Selection.of(pool, rows), options.planted, pool.shape[1])
    for name, outside in sets:
        cases = pd.DataFrame({"row": range(len(outside)), "patient": "", "lesion": ""})
        cases = cases.assign(image_id="", group=cases["row"])
        by_run, by_export = (
            find_overlap(cases, outside, seen, stored, threads).reasons != ""
            for stored in (originals, None)
        )
        halves = f"{by_run.sum()} ({by_run[::2].sum()}, {by_run[1::2].sum()})"
        print(f"| {name} | {len(cases):,} | {halves} | {by_export.sum()} |", flush=True)


if __name__ == "__main__":
    main()
