"""The ingest stage: labels, pixels, and which images are usable."""

import pandas as pd

from data.errors import examples
from data.files import DataFiles
from data.groups import screen
from data.samples import find_samples
from data.settings import LabelSettings
from data.store import build_store
from data.tables import write_for_users
from pipeline.frames import read_frame, write_frame
from pipeline.storage import read_json, write_json
from pipeline.tasks import Job

UNGROUPED = (
    "No patient or lesion ids were found. If one lesion has several images, they may lie on both "
    "sides of the split, and the results may be optimistic."
)


def read_labels(job: Job, labels: LabelSettings) -> None:
    with DataFiles(job.inputs["data"]) as files:
        samples = find_samples(files, job.inputs.get("labels"), labels)
    write_frame(samples.table, job.out / "samples.json")
    write_json(job.out / "images.json", samples.table["path"].tolist())
    write_json(job.out / "findings.json", {"notes": samples.notes, "excluded": samples.excluded})


def decode_images(job: Job, image_size: int) -> None:
    names, store = read_json(job.inputs["images"]), job.out / "images.npy"
    with DataFiles(job.inputs["data"]) as files:
        decoded = build_store(store, names, files.read, image_size, job.threads, job.progress)
    write_frame(decoded, job.out / "decoded.json")


def screen_images(job: Job) -> None:
    samples, findings = read_frame(job.inputs["samples"]), read_json(job.inputs["findings"])
    usable, unusable = screen(samples, read_frame(job.inputs["decoded"]))
    excluded = pd.DataFrame(
        [*findings["excluded"], *unusable.to_numpy().tolist()], columns=["path", "reason"]
    )
    notes = findings["notes"] + [
        f"Left out, {reason}: {len(paths):,}, such as {examples(paths[:2])}."
        for reason, paths in excluded.groupby(excluded["reason"].str.split(":").str[0])["path"]
    ]
    grouped = bool((samples[["patient", "lesion"]] != "").to_numpy().any())
    write_frame(usable, job.out / "usable.json")
    write_json(job.out / "findings.json", {"notes": notes, "warning": "" if grouped else UNGROUPED})
    write_for_users(excluded, job.public("excluded.csv"))
    counts = ", ".join(f"{label} {n:,}" for label, n in usable["label"].value_counts().items())
    total = f"{len(usable):,} images in {usable['group'].nunique():,} groups: {counts}."
    job.say(*notes, total, *([] if grouped else [UNGROUPED]))
