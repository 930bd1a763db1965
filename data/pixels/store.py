"""Pools of equally sized images in `.npy` files, written by many threads and read memory-mapped."""

import io
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.limits import require_space
from lesionforge.data.pixels.formats import UNREAD_SUFFIXES, UnreadableImageError
from lesionforge.data.pixels.images import Pixels, decode, pixel_digest
from lesionforge.data.progress import OnDone, ignore_done

_DECODED_AT_ONCE = 4


def open_pool(path: Path) -> Pixels:
    return np.load(path, mmap_mode="r")


def write_pool(
    path: Path,
    make: Callable[[slice], Iterable[Pixels]],
    count: int,
    size: int,
    threads: int = 1,
    on_done: OnDone = ignore_done,
    rows_at_once: int = 64,
) -> list[str]:
    """Stores the images that `make` gives for each slice of rows. Returns their digests.

    Each thread writes what it has made, so that no image waits in memory. The file is not
    mapped, since a full disk kills a writer that maps.
    """
    image_bytes = size * size * 3
    what = f"Storing {count:,} images of {size} px"
    advice = "Make room, choose another --out, or lower image_size."
    require_space(path.parent, count * image_bytes, what, advice)
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, size, size, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        header_bytes = file.tell()

    def write_rows(first: int) -> list[str]:
        images = list(make(slice(first, min(first + rows_at_once, count))))
        with path.open("r+b") as file:
            file.seek(header_bytes + first * image_bytes)
            file.writelines(image.tobytes() for image in images)
        return list(map(pixel_digest, images))

    digests = []
    with ThreadPoolExecutor(threads) as pool:
        for written in pool.map(write_rows, range(0, count, rows_at_once)):
            digests += written
            on_done(len(written))
    return digests


def build_store(
    path: Path,
    names: Sequence[str],
    read: Callable[[str], bytes],
    size: int,
    threads: int,
    on_done: OnDone = ignore_done,
) -> pd.DataFrame:
    """Decode each image once. Returns path, row, digest and problem; a bad image's row is black."""
    problems: dict[str, str] = {}

    def load(name: str) -> Pixels:
        pixels, problems[name] = decode_or_explain(name, read, size)
        return pixels

    digests = write_pool(
        path,
        lambda rows: map(load, names[rows]),
        len(names),
        size,
        threads,
        on_done,
        _DECODED_AT_ONCE,
    )
    table = pd.DataFrame({"path": names, "row": range(len(names)), "digest": digests})
    return table.assign(problem=[problems.get(name, "") for name in names])


def decode_or_explain(name: str, read: Callable[[str], bytes], size: int) -> tuple[Pixels, str]:
    """The image and no problem, or a black one and why."""
    try:
        if name.lower().endswith(UNREAD_SUFFIXES):
            raise UnreadableImageError("this format is not read; save it as JPEG or PNG")
        return decode(io.BytesIO(read(name)), size), ""
    except (UnreadableImageError, OSError) as error:
        return np.zeros((size, size, 3), np.uint8), getattr(error, "strerror", None) or str(error)
