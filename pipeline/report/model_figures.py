"""Charts of the final model on one labelled set."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lesionforge.pipeline.report.assessment import MALIGNANT, Assessment
from lesionforge.pipeline.report.canvas import COLOURS, GREY, as_svg, panels, short_names

_FEWEST_IN_A_BIN = 5


def draw_all(result: Assessment, confusions: pd.DataFrame | None = None) -> dict[str, bytes]:
    confusions = result.confusions if confusions is None else confusions
    charts = {
        "confusions": partial(_confusions, confusions, result.classes),
        "reliability": partial(_reliability, result.reliability),
    }
    return as_svg(charts | ({"roc": partial(_roc, result)} if len(result.roc) else {}))


def _confusions(table: pd.DataFrame, classes: list[str]) -> Figure:
    count, models = len(classes), list(table.groupby("model", sort=False))
    if count > 10:  # the table has the others
        models = models[-1:]
    figure, axes = panels(len(models), 3, height=4.2 if count <= 10 else 11)
    for ax, (name, rows) in zip(axes, models, strict=True):
        counts = rows["images"].to_numpy().reshape(count, count)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        for row, column in np.argwhere(counts) if count <= 30 else []:
            colour = "white" if shares[row, column] > 0.55 else "black"
            style: dict[str, Any] = {
                "ha": "center",
                "va": "center",
                "color": colour,
                "size": 8,
                "in_layout": False,
            }
            ax.text(column, row, counts[row, column], **style)
        names = short_names(classes)
        ax.set_xticks(range(count), names, rotation=50, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(count), names)
        ax.set(title=name, xlabel="predicted", ylabel="true")
    return figure


def _reliability(table: pd.DataFrame) -> Figure:
    outputs = table.groupby("output", sort=False)
    figure, axes = panels(len(outputs), 3, height=3.3, width=3.8 * len(outputs))
    for ax, (name, bins) in zip(axes, outputs, strict=True):
        ax.plot([0, 1], [0, 1], color=GREY, marker="", linestyle=":", linewidth=1)
        solid = bins[bins["images"] >= _FEWEST_IN_A_BIN]
        ax.plot(solid["stated"], solid["observed"], color=COLOURS[0], marker="")
        area = 8 + 220 * bins["images"] / bins["images"].sum()
        ax.scatter(bins["stated"], bins["observed"], area, COLOURS[0], clip_on=False, zorder=3)
        ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="stated probability", aspect=1)
        if name == MALIGNANT:
            ax.set(title="malignancy, calibrated", ylabel="share that is malignant")
        else:
            ax.set(title=f"most probable class, {name}", ylabel="share that is right")
    return figure


def _roc(result: Assessment) -> Figure:
    figure, (ax,) = panels(1, 1, height=3.8, width=4.2)
    ax.plot([0, 1], [0, 1], color=GREY, marker="", linestyle=":", linewidth=1)
    ax.plot(1 - result.roc["specificity"], result.roc["sensitivity"], color=COLOURS[0], marker="")
    values = result.malignancy.set_index("measure")["value"]
    if "sensitivity" in values:
        point = 1 - values["specificity"], values["sensitivity"]
        ax.plot(
            *point,
            "D",
            color=COLOURS[1],
            markersize=7,
            label="threshold from validation",
            clip_on=False,
        )
        ax.legend(loc="lower right")
    ax.set(xlim=(0, 1), ylim=(0, 1.01), aspect=1, title=f"AUC {values['auc']:.3f}")
    ax.set(
        xlabel="share of benign images called malignant", ylabel="share of malignant images found"
    )
    ax.grid()
    return figure
