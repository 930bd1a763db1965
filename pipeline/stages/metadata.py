"""The late step that adds columns such as age, sex and site to what the images say."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import Arm
from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.samples import OWN_COLUMNS
from lesionforge.data.labels.subgroups import portable_levels
from lesionforge.data.labels.tables import column_key
from lesionforge.ensemble.metadata import Metadata
from lesionforge.pipeline.engine.frames import group_numbers, label_numbers, read_frame, write_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import write_json
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report.member_results import MemberResults, read_deciders

_MOST_VALUES = 50


def pick_columns(job: Job, usable_path: Path, columns: list[str]) -> None:
    """Early, so that a wrong name shows before anything trains."""
    usable = read_frame(usable_path).set_index("image_id")
    own = {column_key(name): name for name in usable.columns.difference(OWN_COLUMNS, sort=False)}
    if unknown := [name for name in columns if column_key(name) not in own]:
        raise UserError(
            f"metadata.columns names {examples(unknown)}, but the data's other columns are "
            f"{examples(own.values(), 20) or 'none'}."
        )
    facts = usable[list(dict.fromkeys(own[column_key(name)] for name in columns))]
    if wide := [str(c) for c in facts if portable_levels(facts[c]).nunique() > _MOST_VALUES]:
        raise UserError(
            f"{examples(wide)} has over {_MOST_VALUES} values. metadata.columns takes an age, and "
            "columns of a few values; put other numbers into bands."
        )
    write_frame(facts.reset_index(), job.out / "facts.parquet")


def fit_metadata(
    job: Job,
    member_files: Mapping[str, Path],
    facts_path: Path,
    train_path: Path,
    val_path: Path,
    test_path: Path,
    deciders_path: Path,
    members: list[Member],
    final_arm: Arm,
) -> None:
    results, decider = MemberResults(member_files, members), read_deciders(deciders_path)[final_arm]
    facts = read_frame(facts_path).set_index("image_id")
    train, val, test = map(read_frame, (train_path, val_path, test_path))

    def facts_of(part: pd.DataFrame) -> pd.DataFrame:
        return facts.loc[part["image_id"]].reset_index(drop=True)

    classes = results.classes
    metadata = Metadata.fit(facts_of(train), label_numbers(train, classes), len(classes))
    if decider.wanted_sensitivity:
        mean, _ = metadata.applied(results.mean(members, "val"), facts_of(val), decider)
        held_out = label_numbers(val, classes), group_numbers(val)
        threshold = decider.with_threshold(mean, *held_out, decider.wanted_sensitivity).threshold
        metadata = replace(metadata, threshold=threshold)
    write_json(job.out / "metadata.json", asdict(metadata))
    np.save(
        job.out / "test.npy", metadata.applied(results.mean(members), facts_of(test), decider)[0]
    )
