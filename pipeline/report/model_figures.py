"""Charts of the final model on one labelled set, drawn from the report's tables."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionforge.pipeline.report.assessment import MALIGNANT
from lesionforge.pipeline.report.canvas import COLOURS, GREY, Chart, Panel, short_names
from lesionforge.pipeline.report.words import FINAL, MOST_PROBABLE, RULE_NAMES

_FEWEST_IN_A_BIN = 5
_CLASSES_IN_A_PANEL = 10


def model_charts(tables: Mapping[str, pd.DataFrame], rule: str) -> dict[str, Chart]:
    outputs = tables["reliability"].groupby("output", sort=False)
    charts: dict[str, Chart] = {
        "confusions": _confusions(tables["confusions"], rule),
        "reliability": [
            Panel(_reliability_title(str(name)), 3.3, partial(_reliability, bins))
            for name, bins in outputs
        ],
    }
    if "roc" in tables:
        values = tables["malignancy"].set_index("measure")["value"]
        title = f"Malignant against benign: AUC {values['auc']:.3f}"
        charts["roc"] = [Panel(title, 3.4, partial(_roc, tables["roc"], values))]
    return charts


def _confusions(table: pd.DataFrame, rule: str) -> Chart:
    classes = list(table["label"].unique())
    matrices = [
        (f"{name}\n{RULE_NAMES[rule] if name == FINAL else MOST_PROBABLE}", rows)
        for name, rows in table.groupby("model", sort=False)
    ]
    if len(classes) > _CLASSES_IN_A_PANEL:  # the table has the others
        title, rows = matrices[-1]
        side = 7.2 if len(classes) <= 36 else 11
        return [Panel(title, side, partial(_confusion, rows, classes), side)]
    return [Panel(title, 3.6, partial(_confusion, rows, classes)) for title, rows in matrices]


def _confusion(rows: pd.DataFrame, classes: list[str], ax: Axes) -> None:
    counts = rows["images"].to_numpy().reshape(len(classes), -1)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "in_layout": False}
    for row, column in np.argwhere(counts) if len(classes) <= 20 else []:
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, counts[row, column], color=colour, **style)
    names = short_names(classes)
    ax.set_xticks(range(len(classes)), names, rotation=50, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(classes)), names)
    ax.set(xlabel="named by the model", ylabel="true")


def _reliability_title(output: str) -> str:
    if output == MALIGNANT:
        return "Malignancy, calibrated"
    return f"The most probable class, {output}"


def _reliability(bins: pd.DataFrame, ax: Axes) -> None:
    _diagonal(ax)
    solid = bins[bins["images"] >= _FEWEST_IN_A_BIN]
    ax.plot(solid["stated"], solid["observed"], color=COLOURS[0], marker="")
    area = 8 + 220 * bins["images"] / bins["images"].sum()
    ax.scatter(bins["stated"], bins["observed"], area, COLOURS[0], clip_on=False, zorder=3)
    ax.set(xlabel="stated probability", ylabel="share that came true")


def _roc(curve: pd.DataFrame, values: pd.Series, ax: Axes) -> None:
    _diagonal(ax)
    ax.plot(1 - curve["specificity"], curve["sensitivity"], color=COLOURS[0], marker="")
    if "sensitivity" in values:
        point = 1 - values["specificity"], values["sensitivity"]
        ax.plot(*point, "D", color=COLOURS[1], markersize=7, label="the threshold", clip_on=False)
        ax.legend(loc="lower right")
    ax.set(xlabel="share of benign images called malignant")
    ax.set(ylabel="share of malignant images found")
    ax.grid()


def _diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, marker="", linestyle=":", linewidth=1)
    ax.set(xlim=(0, 1), ylim=(0, 1.01), aspect=1)
