"""Forest plots of each step's change: by class with the outside sets, and by step."""

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.ensemble.intervals import HELPED, HURT, UNCLEAR, UNTESTED
from lesionforge.ensemble.scoring import ALL_CLASSES
from lesionforge.pipeline.pages.rendering import percent
from lesionforge.pipeline.report.canvas import (
    COLOURS,
    GREY,
    MARKERS,
    STRIPE,
    Chart,
    Panel,
    key_panel,
    short,
    short_names,
)
from lesionforge.pipeline.report.words import (
    BALANCED_RULE,
    FINAL,
    HOME,
    MEASURE_NAMES,
    METADATA,
    MOST_PROBABLE,
    RULE_NAMES,
    step_caption,
)

_MEANS = {"recall": "balanced_accuracy", "f1": "macro_f1"}
_UNTESTED_MARK = "x"


def overview(tables: Mapping[str, pd.DataFrame], flagged: Sequence[str]) -> Chart:
    """A panel a class: what each step did to its sensitivity, on every set."""
    table = pd.concat([tables["steps"].assign(set=HOME), tables.get("outside_steps")])
    table = _of_measure(table, "recall").dropna(subset="value").rename(columns={"set": "series"})
    changes = table.dropna(subset="control")
    steps, sets = list(changes["step"].unique()), list(table["series"].unique())
    names = [textwrap.fill(_marked(step_caption(s), s in flagged), 22) for s in steps]
    changes = changes.assign(y=changes["step"].map(steps.index))
    panels = []
    for label, rows in table[table["step"] == FINAL].groupby("label", sort=False):
        name = short(spelt_out(str(label)), 60) or "mean of all classes"
        found = ", ".join(f"{short(row.series)} {percent(row.value)}" for row in rows.itertuples())
        own = changes[changes["label"] == label]
        draw = partial(_forest, own, names, sets, _reach(own), "change in sensitivity")
        height = 1.3 + len(steps) * max(0.28, 0.1 * len(sets))
        panels.append(Panel(f"{name}\nfinal: {found}", height, draw))
    return [_key(sets), *panels]


def forest(
    tables: Mapping[str, pd.DataFrame], measure: str, rule: str, flagged: Sequence[str]
) -> Chart:
    """A panel a step. The arms are shown under both decision rules."""
    steps = tables["steps"].assign(series=MOST_PROBABLE)
    steps.loc[steps["step"].isin([FINAL, METADATA]), "series"] = RULE_NAMES[rule]
    table = pd.concat([steps, tables.get("arms_under_balanced_rule")])
    table = _of_measure(table.fillna({"series": BALANCED_RULE}), measure).dropna(subset="control")
    labels, rules = list(table["label"].unique()), [MOST_PROBABLE, BALANCED_RULE]
    table = table.assign(y=table["label"].map(labels.index))
    names, axis = [n or "mean" for n in short_names(labels)], f"change in {MEASURE_NAMES[measure]}"
    panels = [
        Panel(
            f"{_marked(str(step), step in flagged)} against {control}",
            0.9 + 0.24 * len(labels),
            partial(_forest, rows, names, rules, _reach(table), axis),
        )
        for (step, control), rows in table.groupby(["step", "control"], sort=False)
    ]
    return [_key(rules), *panels]


def _of_measure(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Its rows for each class, and for their mean where that has a name."""
    of_mean = (table["label"] == ALL_CLASSES) & (table["measure"] == _MEANS.get(measure))
    return table[of_mean | (table["measure"] == measure)]


def _marked(name: str, is_flagged: bool) -> str:
    return f"{name} ⚑" if is_flagged else name


def _reach(rows: pd.DataFrame) -> float:
    furthest = rows[["low", "high", "change"]].astype(float).abs().max(axis=None)
    return float(np.clip(np.nan_to_num(furthest, nan=1) * 1.05, 0.1, 1.05))


def _styles(series: Sequence[str]) -> list[tuple[str, str, str]]:
    return list(zip(series, cycle(COLOURS), cycle(MARKERS)))


def _forest(
    rows: pd.DataFrame,
    names: Sequence[str],
    series: Sequence[str],
    reach: float,
    axis: str,
    ax: Axes,
) -> None:
    ax.axvline(0, color=GREY, linewidth=0.8, marker="")
    shown = [style for style in _styles(series) if style[0] in set(rows["series"])]
    for number, (name, colour, marker) in enumerate(shown):
        own = rows[rows["series"] == name]
        offset = 0.8 * ((number + 0.5) / len(shown) - 0.5)
        _marks(ax, own.assign(y=own["y"] + offset), colour, marker)
    ax.set_yticks(range(len(names)), names, size=8.5, linespacing=0.95)
    ax.barh(range(0, len(names), 2), 4, 1, -2, color=STRIPE, zorder=0)
    ax.locator_params("x", nbins=4)
    ax.set(ylim=(len(names) - 0.5, -0.5), xlim=(-reach, reach), xlabel=axis)


def _marks(ax: Axes, rows: pd.DataFrame, colour: str, marker: str) -> None:
    ax.hlines(rows["y"], rows["low"].astype(float), rows["high"].astype(float), colour, lw=1.2)
    kinds = [
        ([HELPED, HURT], marker, colour),
        ([UNCLEAR], marker, "white"),
        ([UNTESTED], _UNTESTED_MARK, colour),
    ]
    for verdicts, shape, face in kinds:
        if len(own := rows[rows["verdict"].isin(verdicts)]):
            ax.plot(own["change"], own["y"], shape, color=colour, mfc=face, markersize=5)


def _key(series: Sequence[str]) -> Panel:
    marks: dict[str, Artist] = {
        f" {short(name, 30)}": Line2D([], [], color=colour, marker=marker, mfc="w")
        for name, colour, marker in _styles(series)
    }
    marks |= {
        "helped or hurt": Line2D([], [], color=GREY, marker="o", linestyle=""),
        UNCLEAR: Line2D([], [], color=GREY, marker="o", mfc="w", linestyle=""),
        f"{UNTESTED}: too few repeats": Line2D([], [], color=GREY, marker="x", linestyle=""),
        "95% interval": Line2D([], [], color=GREY, marker=""),
    }
    return key_panel(marks)
