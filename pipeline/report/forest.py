"""The forest plot: each step's change in one measure, class by class."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lesionforge.ensemble.intervals import HELPED, HURT
from lesionforge.ensemble.scoring import ALL_CLASSES
from lesionforge.pipeline.report.assessment import FINAL
from lesionforge.pipeline.report.canvas import COLOURS, GREY, MARKERS, panels, short_names
from lesionforge.pipeline.report.model_summary import MEASURE_NAMES
from lesionforge.pipeline.report.results import Results
from lesionforge.pipeline.report.step_scores import METADATA

_RULES = ("most probable class", "balanced rule")
_MEANS = {"recall": "balanced_accuracy", "f1": "macro_f1"}


def forest(results: Results, measure: str) -> Figure:
    labels = [ALL_CLASSES, *results.classes] if measure in _MEANS else results.classes
    steps = results.steps.assign(rule=0)
    if results.test.decider.rule == "balanced":
        steps.loc[steps["step"].isin([FINAL, METADATA]), "rule"] = 1
    parts = [steps, results.arms_under_balanced_rule.assign(rule=1)]
    table = pd.concat([part for part in parts if len(part)]).dropna(subset="control")
    table = table[table["measure"].isin([measure, _MEANS.get(measure)])]
    table = table.assign(y=table["label"].map(labels.index))
    reach = np.clip(table[["low", "high", "change"]].abs().max(axis=None) * 1.05, 0.05, 1.05)

    by_step = table.groupby(["step", "control"], sort=False)
    figure, axes = panels(len(by_step), columns=4, height=1.05 + 0.24 * len(labels))
    for number, (ax, ((step, control), rows)) in enumerate(zip(axes, by_step, strict=True)):
        ax.axvline(0, color=GREY, linewidth=0.8, marker="")
        for rule, own in rows.groupby("rule"):
            offset = 0.36 * (rule - 0.5) if rows["rule"].nunique() > 1 else 0
            _marks(ax, own.assign(y=own["y"] + offset), COLOURS[rule], MARKERS[rule])
        names = [name or "mean" for name in short_names(labels) if number % 4 == 0]
        ax.set_yticks(range(len(names)), names)
        ax.barh(range(0, len(labels), 2), 4, 1, -2, color="#f4f6f9", zorder=0)
        ax.locator_params("x", nbins=5)
        flag = " ⚑" if step in results.files.flagged else ""
        ax.set(title=f"{step}{flag} against {control}", ylim=(len(labels) - 0.5, -0.5))
        ax.set_xlim(-np.nan_to_num(reach, nan=1), np.nan_to_num(reach, nan=1))
    keys = [Line2D([], [], color=COLOURS[n], marker=MARKERS[n], mfc="w") for n in (0, 1)]
    title = f"Change in {MEASURE_NAMES[measure]}"
    figure.legend(keys, _RULES, loc="outside upper center", ncols=2, title=title)
    return figure


def _marks(ax: Axes, rows: pd.DataFrame, colour: str, marker: str) -> None:
    ax.hlines(rows["y"], rows["low"], rows["high"], colour, linewidth=1.2)
    for end in ("least_seed_change", "most_seed_change"):
        ax.plot(rows[end], rows["y"], "|", color=GREY, markersize=5)
    faces = np.where(rows["verdict"].isin([HELPED, HURT]), colour, "white")
    ax.scatter(
        rows["change"], rows["y"], 26, list(faces), marker=marker, edgecolors=colour, zorder=3
    )
