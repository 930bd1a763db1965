"""The bank stage: a fixed pool of transformed training images."""

from typing import Any

from data.balancing import bank_counts
from data.bank import choose_parents, transform
from data.selection import Selection
from data.settings import BalanceSettings, BankSettings
from data.store import open_pool, write_pool
from pipeline.frames import read_frame, write_frame
from pipeline.tasks import Job


def fill_bank(job: Job, bank: BankSettings, balance: dict[str, Any]) -> None:
    training, store = read_frame(job.inputs["train"]), open_pool(job.inputs["real"])
    parents = choose_parents(training, bank_counts(training, BalanceSettings(**balance)), bank.seed)
    images = transform(Selection.from_table({"real": store}, parents), bank, job.threads)
    digests = write_pool(job.out / "images.npy", images, len(parents), store.shape[1], job.progress)
    table = parents[["label"]].assign(
        image_id=[f"bank_{row:06}" for row in parents.index],
        parent=parents["image_id"],
        row=parents.index,
        digest=digests,
    )
    write_frame(table, job.out / "bank.json")
