"""What the final model needs besides its members, and what shows how it errs."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.sampling import cap_per_class
from lesionforge.data.seeds import derive_rng
from lesionforge.data.splitting.seen import Seen
from lesionforge.ensemble.committee import Committee
from lesionforge.ensemble.inspection import Inspector
from lesionforge.ensemble.novelty import Novelty
from lesionforge.nets.settings import Backbone, Precision
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.models.files import CARD, DESCRIPTION, FORMAT_VERSION, NOVELTY
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report import imported
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.card import write_card
from lesionforge.pipeline.report.member_results import MemberResults, read_deciders
from lesionforge.pipeline.report.mistakes import confident_mistakes
from lesionforge.pipeline.stages.training_job import own_compute

_USUAL_IMAGES = 5000


def fit_novelty(
    job: Job,
    train_path: Path,
    val_path: Path,
    test_images_path: Path,
    real_path: Path,
    backbone: Backbone,
    precision: Precision,
    threads: int,
) -> None:
    pools = {"real": open_pool(real_path)}
    training, validation = _sample("train", train_path, pools), _sample("val", val_path, pools)
    novelty = Novelty.fit(
        backbone, training, validation, own_compute(job.device, precision, threads)
    )
    novelty.extract.save(job.out / NOVELTY)
    test = Selection.from_table(pools, read_frame(test_images_path))
    np.save(job.out / "test.npy", novelty(test))


def fit_photo_limits(
    job: Job, train_path: Path, test_images_path: Path, real_path: Path, novelty_path: Path
) -> None:
    """In float32, as `predict` measures."""
    pools = {"real": open_pool(real_path)}
    novelty = Novelty.load(novelty_path, own_compute(job.device, "float32", job.threads))
    limits = Inspector(novelty).fit_limits(_sample("train", train_path, pools))
    write_json(job.out / "limits.json", asdict(limits))
    test = Selection.from_table(pools, read_frame(test_images_path))
    _, faults = Inspector(novelty, limits)(test)
    np.save(job.out / "test_faults.npy", faults)


def _sample(part: str, path: Path, pools: Mapping[str, Pixels]) -> Selection:
    """Capped by class, so that the look of a rare one counts as usual too."""
    table = read_frame(path)
    labels, rng = label_numbers(table, classes_of(table)), derive_rng("usual", part)
    rows = cap_per_class(labels, _USUAL_IMAGES // (int(labels.max()) + 1), rng)
    return Selection.from_table(pools, table.iloc[rows])


def picture_mistakes(
    job: Job,
    member_files: Mapping[str, Path],
    test_path: Path,
    deciders_path: Path,
    real_path: Path,
    members: list[Member],
    count: int,
) -> None:
    compute = own_compute(job.device, "float32", job.threads)
    results, test = MemberResults(member_files, members), read_frame(test_path)
    mistakes = confident_mistakes(
        test,
        Selection.from_table({"real": open_pool(real_path)}, test),
        results.mean(members),
        read_deciders(deciders_path)[members[0].arm],
        Committee(list(map(results.stored, members)), compute),
        count,
    )
    write_json(job.out / "mistakes.json", mistakes)


def describe_model(
    job: Job,
    member_files: Mapping[str, Path],
    test_path: Path,
    deciders_path: Path,
    usable_path: Path,
    findings_path: Path,
    near_duplicates_path: Path,
    hashes_path: Path,
    novelty_path: Path,
    members: list[Member],
    drawn: bool,
    image_size: int,
    licence: str,
    precision: Precision,
    photo_limits_path: Path | None = None,
    faults_path: Path | None = None,
    comparison_path: Path | None = None,
    imported_path: Path | None = None,
    metadata_path: Path | None = None,
    inherited_path: Path | None = None,
) -> None:
    """Everything that an export holds, except the members' weights."""
    results, usable = MemberResults(member_files, members), read_frame(usable_path)
    decider = read_deciders(deciders_path)[members[0].arm]
    description = {
        "format": FORMAT_VERSION,
        "image_size": image_size,
        "precision": precision,
        "drawn": drawn,
        "decider": asdict(decider),
        "members": [
            results.stored(member).to_json(lambda file: f"{file.parent.name}/{file.name}")
            for member in members
        ],
    }
    if photo_limits_path:
        description["photo_limits"] = read_json(photo_limits_path)
    if metadata_path:
        description["metadata"] = read_json(metadata_path)
    write_json(job.out / DESCRIPTION, description)
    shutil.copyfile(novelty_path, job.out / NOVELTY)
    seen = usable[usable["split"] != "test"]
    own = Seen.of(seen, np.load(hashes_path)[seen["row"]])
    (own | Seen.load(inherited_path.parent) if inherited_path else own).save(job.out)

    outputs = [(member.backbone, results.output(member)) for member in members]
    summaries = [vars(m) | read_json(results.file(m, "summary.json")) for m in members]
    findings = read_json(findings_path)
    findings["look_alikes_across"] = read_json(near_duplicates_path)["crossing"]
    if imported_path:
        findings["warnings"].append(" ".join(imported.sentences(read_json(imported_path))))
    findings["metadata"] = list(read_json(metadata_path)["evidence"]) if metadata_path else []
    findings["comparison"] = comparison_path.read_text("utf-8") if comparison_path else ""
    faults = np.load(faults_path) if faults_path else None
    write_card(
        job.out / CARD,
        Assessment(decider, read_frame(test_path), outputs, faults=faults),
        usable,
        pd.DataFrame(summaries),
        findings | {"licence": licence or findings["licence"], "drawn": drawn, "size": image_size},
    )
