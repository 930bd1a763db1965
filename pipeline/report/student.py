"""A student beside the ensemble that taught it, for its card and for the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lesionforge.ensemble.intervals import paired_effect
from lesionforge.pipeline.pages.rendering import figure, render, signed
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.words import MEASURE_NAMES


def write_comparison(
    path: Path,
    pairs: Mapping[str, Sequence[Assessment]],
    sizes: Sequence[int],
    teachers: Sequence[str],
) -> list[str]:
    """Each pair, and `sizes` in bytes, has the ensemble first. Returns lines for the terminal."""
    rows: list[dict[str, Any]] = [
        {"set": name} | row for name, pair in pairs.items() for row in _compared(*pair)
    ]
    render(
        "student.md",
        path,
        rows=rows,
        megabytes=[size / 1e6 for size in sizes],
        teachers=list(dict.fromkeys(teachers)),
        names=MEASURE_NAMES,
    )
    return [
        f"On {row['set']}, {MEASURE_NAMES[row['measure']]}: {figure(row['student'], 3)}, against "
        f"the ensemble's {figure(row['ensemble'], 3)} (95% interval of the difference: "
        f"{signed(row['low'], 3)} to {signed(row['high'], 3)})."
        for row in rows
    ]


def _compared(ensemble: Assessment, student: Assessment) -> list[dict[str, Any]]:
    theirs, ours = (ensemble.score(a.calibrated, a.predicted) for a in (ensemble, student))
    rows = []
    for name in ("balanced_accuracy", "macro_auc"):
        change = (ours[name] - theirs[name])[None]
        effect = paired_effect(change, ensemble.score.groups, counted=name != "macro_auc")
        values = {"measure": name, "ensemble": theirs[name][0], "student": ours[name][0]}
        rows.append(values | asdict(effect))
    return rows
