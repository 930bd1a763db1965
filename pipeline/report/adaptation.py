"""The report and the card of an adapted model: before and after, by cross-validation."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.labels.diagnoses import is_undecided, spelt_out
from lesionforge.data.labels.tables import write_for_users
from lesionforge.ensemble.adaptation import BEFORE, CALIBRATION, HEAD, THRESHOLD, Degree, Local
from lesionforge.ensemble.intervals import paired_effect
from lesionforge.ensemble.metrics import log_loss
from lesionforge.ensemble.scoring import ALL_CLASSES, Draws, Scorer
from lesionforge.ensemble.threshold import groups_needed
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.pages.rendering import exact_percent, figure, render
from lesionforge.pipeline.report.words import MEASURE_NAMES

_CHANGED = {
    BEFORE: "Nothing was changed, since no change clearly helped.",
    THRESHOLD: "Only the malignancy threshold was set anew, since more did not clearly help.",
    CALIBRATION: "The calibration was fitted anew. New last layers did no better.",
    HEAD: "The members' last layers and the calibration were fitted anew.",
}
_MALIGNANCY = "malignant or benign"


def write_adaptation(
    folder: Path,
    tried: Sequence[Degree],
    best: Degree,
    local: Local,
    added: Sequence[str],
    notes: Sequence[str],
    earlier_card: str,
) -> list[str]:
    """Writes `report.html`, `adaptation.csv` and the card. Returns the summary."""
    table = _table(tried, best, local)
    summary = [
        f"Adapted to {len(local.labels):,} images of {local.groups.max() + 1:,} patients or "
        "lesions.",
        _CHANGED[best.name],
        *([f"New classes: {', '.join(added)}."] if added else []),
        *(
            f"By cross-validation, {row['name']} went from {figure(row[BEFORE], 3)} "
            f"to {figure(row[best.name], 3)}."
            for row in table[table["label"].isin([ALL_CLASSES, _MALIGNANCY])].to_dict("records")
        ),
        *_on_the_threshold(best),
    ]
    write_for_users(table.drop(columns="name"), folder / "adaptation.csv")
    shown = {"summary": summary, "notes": notes, "rows": records(table), "used": best.name}
    render("adapted.html", folder / "report.html", **shown, degrees=[d.name for d in tried])
    earlier = re.sub(r"(?m)^#", "##", earlier_card)
    render(
        "adapted.md",
        folder / "README.md",
        **shown,
        classes=best.decider.model_classes,
        earlier=earlier,
    )
    return summary


def _table(tried: Sequence[Degree], best: Degree, local: Local) -> pd.DataFrame:
    """A row for each measure and a column for each degree; then the change that `best` brings."""
    classes = best.decider.classes
    score = Scorer(classes, local.labels, local.groups)
    draws = {degree.name: score(degree.probabilities, degree.predicted) for degree in tried}
    rows = [
        _row(ALL_CLASSES, name, draws, best, ..., score.groups)
        for name in ("balanced_accuracy", "macro_auc")
    ]
    losses = {degree.name: log_loss(local.labels, degree.probabilities) for degree in tried}
    rows.append({"label": ALL_CLASSES, "measure": "log_loss", "name": "log loss", **losses})
    if (kinds := best.decider.malignant_among_classes()) is not None:
        decided = (
            ~np.array([is_undecided(name) for name in classes])[local.labels] | kinds[local.labels]
        )
        two = Scorer(
            ["benign", "malignant"],
            kinds[local.labels][decided].astype(np.intp),
            local.groups[decided],
        )
        calls = {d.name: two(np.eye(2)[d.above_threshold[decided].astype(np.intp)]) for d in tried}
        for column, name in [(1, "sensitivity"), (0, "specificity")]:
            row = _row(_MALIGNANCY, "recall", calls, best, column, two.groups[column])
            rows.append(row | {"measure": name, "name": f"the threshold's {name}"})
    for column, label in enumerate(classes):
        if score.cases[column]:
            row = _row(label, "recall", draws, best, column, score.groups[column])
            rows.append(
                row | {"name": f"sensitivity for {spelt_out(label)}, of {score.cases[column]:,}"}
            )
    return pd.DataFrame(rows)


def _row(
    label: str, measure: str, draws: dict[str, Draws], best: Degree, column: Any, groups: Any
) -> dict[str, Any]:
    values = {name: own[measure][:, column] for name, own in draws.items()}
    effect = paired_effect(
        (values[best.name] - values[BEFORE])[None], groups, measure != "macro_auc"
    )
    return {
        "label": label,
        "measure": measure,
        "name": MEASURE_NAMES[measure],
        **{name: own[0] for name, own in values.items()},
        **{key: asdict(effect)[key] for key in ("change", "low", "high")},
    }


def _on_the_threshold(best: Degree) -> list[str]:
    wanted, groups = best.decider.wanted_sensitivity, best.decider.threshold_groups or 0
    if wanted is None:
        return []
    needed = groups_needed(wanted)
    line = (
        f"To find {exact_percent(wanted)} of new malignant lesions on average, a threshold needs "
        f"{needed:,} malignant patients or lesions. This data has {groups:,}"
    )
    if groups >= needed:
        return [f"{line}."]
    vouched = 100 * groups // (groups + 1)
    return [f"{line}, so the threshold is cautious, and vouches for {vouched}% only."]
