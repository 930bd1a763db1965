"""The model card: data, results, limits and licences."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import timm

from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.pages.rendering import render
from lesionforge.pipeline.report import model_summary
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.results import split_counts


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
        warnings=[*model_summary.warnings(test, data["drawn"]), *data["warnings"]],
        final=records(test.final),
        counts=records(split_counts(images)),
        groups=images["group"].nunique(),
        members=records(members.assign(licence=licences)),
        decider=test.decider,
        data=data,
        names=model_summary.MEASURE_NAMES,
    )


def _licence(model: str) -> str | None:
    return getattr(timm.models.get_pretrained_cfg(model), "license", None)
