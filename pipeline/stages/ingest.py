"""The ingest stage: labels, pixels, and which images are usable."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import examples
from lesionforge.data.labels.diagnoses import malignant_classes
from lesionforge.data.labels.labelling import find_samples
from lesionforge.data.labels.licences import is_ham10000, licence_of
from lesionforge.data.labels.samples import OWN_COLUMNS, Samples
from lesionforge.data.labels.subgroups import subgroup_columns
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.store import build_store
from lesionforge.data.settings import LabelSettings
from lesionforge.data.sources.files import DataFiles
from lesionforge.data.splitting.groups import screen
from lesionforge.data.splitting.ids import FEW_WITHOUT_IDS, lacks_ids
from lesionforge.pipeline.engine.frames import classes_of, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json


def read_labels(
    job: Job, data_path: Path, labels: LabelSettings, labels_path: Path | None = None
) -> None:
    with DataFiles(data_path) as files:
        samples = find_samples(files, labels_path, labels)
    write_frame(samples.table, job.out / "samples.parquet")
    write_json(job.out / "images.json", samples.table["path"].tolist())
    write_json(
        job.out / "findings.json",
        {key: value for key, value in vars(samples).items() if key != "table"},
    )


def decode_images(job: Job, data_path: Path, images_path: Path, image_size: int) -> None:
    names, store = read_json(images_path), job.out / "images.npy"
    with DataFiles(data_path) as files:
        decoded = build_store(
            store, names, files.read, image_size, job.threads, job.counter(len(names))
        )
    write_frame(decoded, job.out / "decoded.json")


def screen_images(job: Job, samples_path: Path, findings_path: Path, decoded_path: Path) -> None:
    samples = Samples(read_frame(samples_path), **read_json(findings_path))
    usable, unusable = screen(samples.table, read_frame(decoded_path))
    excluded = left_out(samples.excluded, unusable)
    findings = {
        "notes": samples.notes,
        "split_source": samples.split_source,
        "warnings": samples.warnings
        or missing_ids(
            usable,
            "If one lesion has several images, they may lie on both sides of the split, and the "
            "results may be optimistic.",
        ),
        "classes": classes_of(usable),
        "columns": usable.columns.difference(OWN_COLUMNS, sort=False).tolist(),
        "licence": licence_of(usable),
        "is_ham10000": is_ham10000(usable),
    }
    write_frame(usable, job.out / "usable.parquet")
    write_json(job.out / "findings.json", findings)
    write_frame(excluded, job.out / "excluded.json")
    write_for_users(excluded, job.public("excluded.csv"))
    counts = ", ".join(f"{label} {n:,}" for label, n in usable["label"].value_counts().items())
    total = f"{len(usable):,} images in {usable['group'].nunique():,} groups: {counts}."
    job.say(*samples.notes, *with_examples(excluded), total, *findings["warnings"])


def missing_ids(table: pd.DataFrame, consequence: str) -> list[str]:
    """A warning, unless nearly every image has a real patient or lesion id."""
    lacking = lacks_ids(table)
    if lacking.all():
        return [f"No patient or lesion ids were found. {consequence}"]
    if lacking.mean() > FEW_WITHOUT_IDS:
        counts = f"{lacking.sum():,} of {len(table):,}"
        return [f"{counts} images have no patient or lesion id. {consequence}"]
    return []


def left_out(unlabelled: Sequence[tuple[str, str]], *others: pd.DataFrame) -> pd.DataFrame:
    """One table of path and reason."""
    rows = [*unlabelled, *(row for table in others for row in table.to_numpy().tolist())]
    return pd.DataFrame(rows, columns=["path", "reason"], dtype=str)


def with_examples(excluded: pd.DataFrame) -> list[str]:
    """A sentence for each kind of reason. They name patients' files, so no page may show them."""
    return [
        f"Left out, {reason}: {len(paths):,}, such as {examples(paths[:2])}."
        for reason, paths in excluded.groupby(excluded["reason"].str.split(":").str[0])["path"]
    ]


def find_names(job: Job, findings_path: Path, malignant: list[str], subgroups: list[str]) -> None:
    """The classes and columns that the report will need; a wrong name stops the run early."""
    findings = read_json(findings_path)
    write_json(job.out / "subgroups.json", subgroup_columns(findings["columns"], subgroups))
    found = malignant_classes(findings["classes"], malignant)
    write_json(job.out / "malignant.json", found)
    if found:
        job.say(f"Counted as malignant: {', '.join(found)}.")
