"""Labelled data from elsewhere: which images are new to a model, and what they are called."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.labels.label_map import LabelMap, map_labels
from lesionforge.data.labels.samples import Samples
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.settings import LabelSettings
from lesionforge.data.splitting.fingerprints import Fingerprints
from lesionforge.data.splitting.groups import screen
from lesionforge.data.splitting.overlap import Overlap, find_originals, find_overlap
from lesionforge.data.splitting.seen import Seen
from lesionforge.pipeline.engine.frames import classes_of, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.stages.ingest import left_out, missing_ids, read_labels


@dataclass(frozen=True)
class NewCases:
    cases: pd.DataFrame
    excluded: pd.DataFrame
    notes: list[str]
    warnings: list[str]
    checked: str
    """Which kinds of overlap were looked for."""


def new_cases(
    samples: Samples,
    decoded: pd.DataFrame,
    names: LabelMap,
    overlap_of: Callable[[pd.DataFrame], Overlap],
) -> NewCases:
    """The images that can be scored, under the names that `names` gives their labels."""
    table = samples.table.assign(label=samples.table["label"].map(names.labels))
    cases, unusable = screen(table, decoded, fewest_classes=1)
    overlap = overlap_of(cases)
    is_new = overlap.reasons == ""
    if not is_new.any():
        raise UserError(
            "The model has trained or been calibrated on all of these images, or on their "
            "patients or lesions. If the ids only happen to be the same, give them a prefix."
        )
    seen = cases[["path"]].assign(reason=overlap.reasons)[~is_new]
    cases = cases.assign(group=overlap.groups)[is_new].reset_index(drop=True)
    consequence = (
        "The intervals may be too narrow, and other photos of a lesion that was trained on "
        "go unnoticed and make the results optimistic."
    )
    return NewCases(
        cases,
        left_out(samples.excluded, unusable, seen),
        [*samples.notes, *_merged_classes(names.classes)],
        [*(samples.warnings or missing_ids(cases, consequence)), *overlap.warnings],
        overlap.checked,
    )


def read_set(
    job: Job, data_path: Path, name: str, labels: LabelSettings, labels_path: Path | None = None
) -> None:
    with _naming_the_set(name):
        read_labels(job, data_path, labels, labels_path)


def screen_set(
    job: Job,
    samples_path: Path,
    findings_path: Path,
    decoded_path: Path,
    pool_path: Path,
    home_path: Path,
    real_path: Path,
    malignant_path: Path,
    fingerprints_path: Path,
    name: str,
    label_map: Mapping[str, Sequence[str]],
    inherited_path: Path | None = None,
) -> None:
    """Against what the run's models will have seen, so that a mistake shows before they train."""
    samples = Samples(read_frame(samples_path), **read_json(findings_path))
    home, fingerprints = read_frame(home_path), Fingerprints.load(fingerprints_path.parent)
    learnt = home[home["split"] != "test"]
    seen = Seen.of(learnt, fingerprints.hashes[learnt["row"]])
    if inherited_path:
        seen |= Seen.load(inherited_path.parent)
    originals = find_originals(seen, open_pool(real_path), fingerprints)

    def overlap_of(cases: pd.DataFrame) -> Overlap:
        return find_overlap(cases, open_pool(pool_path), seen, originals, job.threads, job.counter)

    with _naming_the_set(name):
        malignant = read_json(malignant_path)
        names = map_labels(classes_of(samples.table), classes_of(home), malignant, label_map)
        new = new_cases(samples, read_frame(decoded_path), names, overlap_of)
    write_frame(new.cases[["image_id", "label", "group", "row"]], job.out / "cases.json")
    write_frame(new.cases[["row", "digest"]], job.out / "images.json")
    findings = {"classes": names.classes, "notes": [*new.notes, new.checked]}
    write_json(job.out / "findings.json", findings | {"warnings": new.warnings})
    write_for_users(new.excluded, job.public("excluded.csv"))
    job.say(*new.notes, f"{len(new.cases):,} images will be scored.", *new.warnings)


@contextmanager
def _naming_the_set(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        own = f"--set outside.{name}"
        raise UserError(
            f"In the outside set {name}: {error}\nThis set's own --labels, labels.KEY and --map "
            f"are {own}.labels_file=FILE, {own}.labels.KEY=VALUE and {own}.map.LABEL=CLASS."
        ) from error


def _merged_classes(names: Mapping[str, str]) -> list[str]:
    members = pd.Series(list(names)).groupby(list(names.values())).agg(list)
    return [
        f"{name} is the model's {', '.join(own)}." for name, own in members.items() if own != [name]
    ]
