"""Validation images under changes of camera, on which the arms are judged too."""

from collections.abc import Iterator
from pathlib import Path

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.other_cameras import from_another_camera
from lesionforge.data.pixels.store import open_pool, write_pool
from lesionforge.data.seeds import derive_rng
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.engine.jobs import Job


def change_cameras(job: Job, val_path: Path, real_path: Path) -> None:
    val, store = read_frame(val_path), open_pool(real_path)

    def changed(rows: slice) -> Iterator[Pixels]:
        for row, digest in val[["row", "digest"]][rows].to_numpy():
            yield from_another_camera(store[row], derive_rng("other camera", digest))

    write_pool(job.out / "images.npy", changed, len(val), store.shape[1], job.threads)
