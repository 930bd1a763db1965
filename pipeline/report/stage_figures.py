"""Charts of a run's stages and members, drawn from the report's tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from lesionforge.pipeline.report.canvas import (
    COLOURS,
    GREY,
    Chart,
    Panel,
    key_panel,
    short,
    short_names,
)
from lesionforge.pipeline.report.forest import forest, overview
from lesionforge.pipeline.report.steps import CLASS_MEASURES_COMPARED
from lesionforge.pipeline.report.words import MOST_PROBABLE, step_name

_HATCHES = ("", "///", "...", "xx")
_CURVES = {
    "train_loss": "training loss",
    "val_loss": "validation loss, one view",
    "val_macro_auc": "validation macro AUC, one view",
}


def stage_charts(
    tables: Mapping[str, pd.DataFrame], rule: str, flagged: Sequence[str]
) -> dict[str, Chart]:
    charts = {
        "overview": overview(tables, flagged),
        **{f"forest_{m}": forest(tables, m, rule, flagged) for m in CLASS_MEASURES_COMPARED},
        "balance": _balance(tables["balance"]),
        "cost": _cost(tables["models"]),
    }
    return charts | ({"curves": _curves(tables["curves"])} if "curves" in tables else {})


def _balance(table: pd.DataFrame) -> Chart:
    sources = [name.removesuffix("_images") for name in table.filter(regex="_images$")]
    styles = list(zip(sources, cycle(COLOURS), cycle(_HATCHES)))
    epoch = table.groupby("arm")["real_images"].sum().max()

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        draws, left = rows["share_of_draws"].to_numpy() * epoch, np.zeros(len(rows))
        for source, colour, hatch in styles:
            if (width := draws * rows[f"{source}_share"].to_numpy()).any():
                bars = ax.barh(range(len(rows)), width, 0.8, left, fc=colour, hatch=hatch, ec="w")
                left = left + width
        ax.bar_label(bars, [f"{n:,.0f}" for n in draws], padding=2, fontsize=8, in_layout=False)
        ax.set_yticks(range(len(rows)), short_names(rows["label"]))
        ax.set(xlim=(0, table["share_of_draws"].max() * epoch * 1.22), xticks=[])
        ax.invert_yaxis()

    panels = [
        Panel(step_name(str(arm)), 0.5 + 0.22 * len(rows), partial(draw, rows))
        for arm, rows in table.groupby("arm", sort=False)
    ]
    marks = {source: Patch(fc=colour, hatch=hatch, ec="w") for source, colour, hatch in styles}
    return [*panels, key_panel(marks)]


def _cost(models: pd.DataFrame) -> Chart:
    models = models[models["variant"] == ""]
    kinds = models.groupby(["stage", "backbone"], sort=False)

    def draw(costs: pd.Series, unit: str, ax: Axes) -> None:
        for (stage, backbone), rows in kinds:
            label = f" {short(backbone)}" + (", comparing arms" if stage == "compare" else "")
            style = {"color": GREY, "marker": "x"} if stage == "compare" else {"markersize": 7}
            ax.plot(costs[rows.index], rows["balanced_accuracy"], ls="", label=label, **style)
        ax.set(xlabel=unit, ylabel="balanced accuracy", xlim=(0, costs.max() * 1.08))
        ax.grid()
        _legend_below(ax)

    costs = {
        "training minutes": models["seconds"] / 60,
        "million weights": models["parameters"] / 1e6,
    }
    return [
        Panel(f"Each model's {MOST_PROBABLE}", _with_legend(len(kinds)), partial(draw, own, unit))
        for unit, own in costs.items()
    ]


def _curves(curves: pd.DataFrame) -> Chart:
    def draw(lines: dict[str, pd.DataFrame], column: str, ax: Axes) -> None:
        for name, rows in lines.items():
            ax.plot(rows.groupby("step")[column].mean(), label=name)
        ax.set(xlabel="step", xlim=(0, None))
        _legend_below(ax)

    panels = []
    for stage, own in curves[curves["variant"] == ""].groupby("stage"):
        lines = {
            f" {short(backbone)}, {step_name(arm)}": rows
            for (backbone, arm), rows in own.groupby(["backbone", "arm"], sort=False)
        }
        panels += [
            Panel(f"{stage}: {title}", _with_legend(len(lines)), partial(draw, lines, column))
            for column, title in _CURVES.items()
        ]
    return panels


def _with_legend(entries: int) -> float:
    return 2.4 + 0.18 * entries


def _legend_below(ax: Axes) -> None:
    ax.figure.legend(loc="outside lower center", fontsize=8, labelspacing=0.3)
