"""The shortcut check: does an arm's model change its mind when a real image only looks made?"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import ADDED_SOURCES
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.sampling import cap_per_class
from lesionforge.data.seeds import derive_rng
from lesionforge.ensemble.committee import Committee
from lesionforge.ensemble.intervals import paired_effect
from lesionforge.ensemble.scoring import Scorer
from lesionforge.nets.settings import Precision
from lesionforge.pipeline.engine.frames import group_numbers, label_numbers, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.plan.supply import module_of
from lesionforge.pipeline.report.member_results import MemberResults
from lesionforge.pipeline.stages.training_job import own_compute

_IMAGES = 700


def check_shortcuts(
    job: Job,
    member_files: Mapping[str, Path],
    test_path: Path,
    real_path: Path,
    members: list[Member],
    precision: Precision,
    threads: int,
    **look_settings: Any,
) -> None:
    compute = own_compute(job.device, precision, threads)
    results = MemberResults(member_files, members)
    classes, test = results.classes, read_frame(test_path)
    labels = label_numbers(test, classes)
    rows = cap_per_class(labels, max(4, _IMAGES // len(classes)), derive_rng("shortcuts"))
    real = Selection.from_table({"real": open_pool(real_path)}, test.iloc[rows])
    altered = {s.look: module_of(s).imitate(real, look_settings) for s in ADDED_SOURCES}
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
