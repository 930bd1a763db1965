"""The model card: data, results, limits and licences."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import timm

from lesionforge.data.splitting.ids import FEW_WITHOUT_IDS, id_keys, lacks_ids
from lesionforge.data.splitting.seen import SMALLEST_RELIABLE_SIZE
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.pages.rendering import render
from lesionforge.pipeline.report import model_summary
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.results import split_counts
from lesionforge.pipeline.report.words import MEASURE_NAMES


def write_card(
    path: Path,
    test: Assessment,
    images: pd.DataFrame,
    members: pd.DataFrame,
    data: Mapping[str, Any],
) -> None:
    licences = [
        ", ".join(dict.fromkeys(filter(None, map(_licence, row.model.split("+")))))
        if row.weights == "pretrained"
        else None
        for row in members.itertuples()
    ]
    render(
        "model_card.md",
        path,
        summary=model_summary.sentences(test, "test"),
        warnings=model_summary.warnings(test, data["drawn"]),
        leaks=_possible_leaks(images, data),
        final=records(test.final),
        counts=records(split_counts(images)),
        groups=images["group"].nunique(),
        members=records(members.assign(licence=licences)),
        decider=test.decider,
        checks_photos=test.faults is not None,
        data=data,
        names=MEASURE_NAMES,
    )


def _possible_leaks(images: pd.DataFrame, data: Mapping[str, Any]) -> list[str]:
    """Every known way in which the test may resemble the training images too closely."""
    leaks, ungrouped = list(data["warnings"]), lacks_ids(images)
    if 0 < ungrouped.mean() <= FEW_WITHOUT_IDS:  # more have a warning already
        leaks.append(f"Images without a patient or lesion id: {ungrouped.sum():,}.")
    if by_lesion := (id_keys(images["patient"]).isna() & ~ungrouped).sum():
        leaks.append(
            f"Images with a lesion id but no patient id: {by_lesion:,}. Other lesions of one "
            "patient may lie on both sides of the split."
        )
    if pairs := data["look_alikes_across"]:
        leaks.append(
            f"Pairs of pictures across the split that look nearly the same: {pairs:,}. They could "
            "not be confirmed as copies; if they are, the results are optimistic."
        )
    if data["size"] < SMALLEST_RELIABLE_SIZE:
        leaks.append(f"At {data['size']} px, many cropped or tilted copies go unnoticed.")
    return leaks


def _licence(model: str) -> str | None:
    return getattr(timm.models.get_pretrained_cfg(model), "license", None)
