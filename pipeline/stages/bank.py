"""The bank stage: a fixed pool of transformed training images."""

from pathlib import Path
from typing import Any

from lesionforge.data.balancing.bank import CHUNK, choose_parents, transform
from lesionforge.data.balancing.training_sets import bank_counts
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool, write_pool
from lesionforge.data.settings import BalanceSettings, BankSettings
from lesionforge.pipeline.engine.frames import read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job


def fill_bank(
    job: Job, train_path: Path, real_path: Path, bank: BankSettings, balance: dict[str, Any]
) -> None:
    training, store = read_frame(train_path), open_pool(real_path)
    counts = bank_counts(training, BalanceSettings(**balance), bank.least_images)
    parents = choose_parents(training, counts, bank.seed)
    images = Selection.from_table({"real": store}, parents)
    digests = write_pool(
        job.out / "images.npy",
        lambda rows: transform(images.take(rows), bank, rows.start),
        len(images),
        store.shape[1],
        job.threads,
        job.counter(len(images)),
        CHUNK,
    )
    table = parents[["label"]].assign(
        image_id=[f"bank_{row:06}" for row in parents.index],
        parent=parents["image_id"],
        row=parents.index,
        digest=digests,
    )
    write_frame(table, job.out / "bank.json")
