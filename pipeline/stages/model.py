"""What the final model needs besides its members, and what shows how it errs."""

import shutil
from dataclasses import asdict

import numpy as np
import pandas as pd

from data.overlap import id_hashes
from data.sampling import cap_per_class
from data.seeds import derive_rng
from data.selection import Selection
from data.store import open_pool
from ensemble.committee import Committee
from ensemble.novelty import Novelty
from nets.settings import Backbone, Precision
from pipeline.frames import classes_of, label_numbers, read_frame
from pipeline.members import Member
from pipeline.model_files import CARD, DESCRIPTION, FORMAT_VERSION, NOVELTY, SEEN_IDS, SEEN_PICTURES
from pipeline.report.assessment import Assessment
from pipeline.report.card import write_card
from pipeline.report.mistakes import confident_mistakes
from pipeline.stages.member_results import MemberResults
from pipeline.stages.training_job import own_compute
from pipeline.storage import read_json, write_json
from pipeline.tasks import Job

_USUAL_IMAGES = 5000


def fit_novelty(job: Job, backbone: Backbone, precision: Precision, threads: int) -> None:
    pools = {"real": open_pool(job.inputs["real"])}

    def sample(part: str) -> Selection:
        table = read_frame(job.inputs[part])
        labels, rng = label_numbers(table, classes_of(table)), derive_rng("usual", part)
        rows = cap_per_class(labels, _USUAL_IMAGES // (labels.max() + 1), rng)
        return Selection.from_table(pools, table.iloc[rows])

    compute = own_compute(job.device, precision, threads)
    novelty = Novelty.fit(backbone, sample("train"), sample("val"), compute)
    novelty.save(job.out / NOVELTY)
    test = Selection.from_table(pools, read_frame(job.inputs["test_images"]))
    np.save(job.out / "test.npy", novelty(test))


def picture_mistakes(job: Job, members: list[Member], count: int) -> None:
    compute = own_compute(job.device, "float32", job.threads)
    results, test = MemberResults(job.inputs, members), read_frame(job.inputs["test"])
    mistakes = confident_mistakes(
        test,
        Selection.from_table({"real": open_pool(job.inputs["real"])}, test),
        results.mean(members),
        results.deciders[members[0].arm],
        Committee(list(map(results.stored, members)), compute),
        count,
    )
    write_json(job.out / "mistakes.json", mistakes)


def describe_model(
    job: Job,
    members: list[Member],
    drawn: bool,
    image_size: int,
    licence: str,
    precision: Precision,
) -> None:
    """Everything that an export holds, except the members' weights."""
    results, usable = MemberResults(job.inputs, members), read_frame(job.inputs["usable"])
    decider = results.deciders[members[0].arm]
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
    write_json(job.out / DESCRIPTION, description)
    shutil.copyfile(job.inputs["novelty"], job.out / NOVELTY)
    seen = (usable["split"] != "test").to_numpy()
    np.save(job.out / SEEN_IDS, np.sort(id_hashes(usable["image_id"][seen])))
    np.save(job.out / SEEN_PICTURES, np.load(job.inputs["hashes"])[seen])

    outputs = [(member.backbone, results.output(member)) for member in members]
    summaries = [vars(m) | read_json(results.file(m, "summary.json")) for m in members]
    findings = read_json(job.inputs["findings"])
    findings["warnings"] += read_json(job.inputs["split warnings"])
    write_card(
        job.out / CARD,
        Assessment(decider, read_frame(job.inputs["test"]), outputs),
        usable,
        pd.DataFrame(summaries),
        findings | {"licence": licence or findings["licence"], "drawn": drawn, "size": image_size},
    )
