"""The shortcut check: does an arm's model change its mind when a real image only looks made?"""

from dataclasses import asdict

import numpy as np
import pandas as pd

from data.bank import transform
from data.sampling import cap_per_class
from data.seeds import derive_rng
from data.selection import Selection
from data.settings import BankSettings
from data.store import open_pool
from ensemble.committee import Committee
from ensemble.intervals import paired_effect
from ensemble.scoring import Scorer
from nets.batches import load_resized
from nets.settings import Precision
from pipeline.frames import group_numbers, label_numbers, read_frame, write_frame
from pipeline.members import Member
from pipeline.stages.member_results import MemberResults
from pipeline.stages.training_job import own_compute
from pipeline.tasks import Job

_IMAGES = 700


def check_shortcuts(
    job: Job,
    members: list[Member],
    bank: BankSettings,
    gan_size: int,
    precision: Precision,
    threads: int,
) -> None:
    compute, results = (
        own_compute(job.device, precision, threads),
        MemberResults(job.inputs, members),
    )
    classes, test = results.classes, read_frame(job.inputs["test"])
    labels = label_numbers(test, classes)
    rows = cap_per_class(labels, max(4, _IMAGES // len(classes)), derive_rng("shortcuts"))
    real = Selection.from_table({"real": open_pool(job.inputs["real"])}, test.iloc[rows])
    altered = {
        "bank": np.stack(list(transform(real, bank))),
        "small": load_resized(real, gan_size).permute(0, 2, 3, 1).numpy(),
    }
    score = Scorer(classes, labels[rows], group_numbers(test.iloc[rows]))
    untouched = np.stack([score(results.output(member)[rows])["recall"] for member in members])
    committee = Committee(list(map(results.stored, members)), compute)
    recalls = {
        way: [score(output)["recall"] for output in committee.outputs(Selection.of(pixels))]
        for way, pixels in altered.items()
    }

    table = [
        {"arm": members[0].arm, "way": way, "label": name, "cases": score.cases[label]}
        | {"recall": untouched[:, 0, label].mean()}
        | asdict(paired_effect((np.stack(after) - untouched)[..., label], score.groups[label]))
        for way, after in recalls.items()
        for label, name in enumerate(classes)
    ]
    write_frame(pd.DataFrame(table).drop(columns="p_value"), job.out / "shortcuts.json")
