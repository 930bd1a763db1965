"""Pools of equally sized images in `.npy` files, written in order and read memory-mapped."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from data.images import Pixels, UnreadableImageError, decode, pixel_digest
from data.limits import require_space

Item = TypeVar("Item")
Result = TypeVar("Result")
OnProgress = Callable[[int, int], None]


def open_pool(path: Path) -> Pixels:
    return np.load(path, mmap_mode="r")


def write_pool(
    path: Path,
    images: Iterable[Pixels],
    count: int,
    size: int,
    on_progress: OnProgress | None = None,
) -> list[str]:
    """Returns each image's digest. Plain writes, since a full disk kills a writer that maps."""
    what = f"Storing {count:,} images of {size} px"
    advice = "Make room, choose another --out, or lower image_size."
    require_space(path.parent, count * size * size * 3, what, advice)
    digests = []
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, size, size, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        for image in images:
            file.write(image.tobytes())
            digests.append(pixel_digest(image))
            if on_progress:
                on_progress(len(digests), count)
    return digests


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """Results in order, with at most two windows of `ahead` results held in memory."""
    with ThreadPoolExecutor(threads) as pool:
        earlier: Iterator[Result] = iter(())
        for start in range(0, len(items), ahead):
            window = pool.map(work, items[start : start + ahead])
            yield from earlier
            earlier = window
        yield from earlier


def build_store(
    path: Path,
    names: Sequence[str],
    read: Callable[[str], bytes],
    size: int,
    threads: int,
    on_progress: OnProgress | None = None,
) -> pd.DataFrame:
    """Decode each image once. Returns path, row, digest and problem; a bad image's row is black."""
    problems = {}

    def load(name: str) -> Pixels:
        try:
            return decode(io.BytesIO(read(name)), size)
        except (UnreadableImageError, OSError) as error:
            problems[name] = getattr(error, "strerror", None) or str(error)
            return np.zeros((size, size, 3), np.uint8)

    digests = write_pool(
        path, in_parallel(load, names, threads, 16 * threads), len(names), size, on_progress
    )
    table = pd.DataFrame({"path": names, "row": range(len(names)), "digest": digests})
    return table.assign(problem=[problems.get(name, "") for name in names])
