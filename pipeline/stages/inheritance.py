"""What the model that a run starts from has seen, and which of the run's images are among it."""

from pathlib import Path

from lesionforge.data.pixels.store import open_pool
from lesionforge.data.splitting.overlap import find_originals, find_overlap
from lesionforge.data.splitting.seen import Seen
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json


def inherit(job: Job, seen_ids_path: Path, seen_pictures_path: Path) -> None:
    """A copy, so that the run outlives that model."""
    Seen.load(seen_ids_path.parent).save(job.out)


def find_inherited(
    job: Job,
    usable_path: Path,
    real_path: Path,
    inherited_path: Path,
    images_path: Path | None = None,
) -> None:
    table, seen = read_frame(usable_path), Seen.load(inherited_path.parent)
    originals = (
        find_originals(seen, open_pool(images_path), threads=job.threads) if images_path else None
    )
    overlap = find_overlap(table, open_pool(real_path), seen, originals, job.threads)
    rows = table["row"][overlap.reasons != ""].tolist()
    write_json(job.out / "rows.json", {"rows": rows, "warnings": overlap.unchecked})
