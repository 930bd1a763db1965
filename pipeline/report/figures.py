"""The report's charts, as SVG."""

import io
import math
from collections.abc import Sequence

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from pipeline.report.results import BACKBONES, Results
from pipeline.report.steps import ALL_CLASSES
from pipeline.report.summary import MEASURE_NAMES

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers serve in print.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]
_MARKERS = "os^Dv<>"
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=_COLOURS, marker=list(_MARKERS)),
    "lines.markersize": 4,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "svg.hashsalt": "lesionforge",
    "text.parse_math": False,  # class names may hold `$`
}


def draw_all(results: Results) -> dict[str, bytes]:
    charts = {"steps": _steps, "balance": _balance, "confusions": _confusions, "curves": _curves}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        return {name: _svg(chart(results)) for name, chart in charts.items()}


def _steps(results: Results) -> Figure:
    names = list(results.steps["step"].unique())
    count = len(results.classes) + 1
    figure, axes = _panels(count, columns=5 if count % 5 == 0 else 4, height=2.7)
    gap = names.index(BACKBONES)
    for ax, label in zip(axes, [ALL_CLASSES, *results.classes], strict=True):
        rows = results.steps[results.steps["label"] == label]
        for name, series in rows.groupby("measure", sort=False):
            # No line across the gap: the backbones change there.
            x = np.insert(np.arange(len(names), dtype=float), gap, np.nan)
            ax.plot(
                x, np.insert(series["value"].to_numpy(), gap, np.nan), label=MEASURE_NAMES[name]
            )
        ax.axvspan(gap - 0.5, len(names) - 0.5, color="#eef2f6", zorder=0)
        ax.set(ylim=(0, 1.03), xlim=(-0.5, len(names) - 0.5), title=_short(label) or "All classes")
        ax.set_xticks(range(len(names)), names, rotation=50, ha="right", rotation_mode="anchor")
        ax.grid(axis="y", color="#dde2e8")
    for ax in axes[:2]:
        ax.legend(fontsize=8, labelspacing=0.2)
    return figure


def _balance(results: Results) -> Figure:
    arms = list(results.sets)
    figure, axes = _panels(len(arms), columns=5, height=0.9 + 0.25 * len(results.classes))
    training_images = results.counts["train"].sum()
    limit = results.balance["share_of_draws"].max() * training_images * 1.22
    for ax, arm in zip(axes, arms, strict=True):
        rows = results.balance[results.balance["arm"] == arm]
        draws, left = rows["share_of_draws"].to_numpy() * training_images, np.zeros(len(rows))
        for source, colour, hatch in zip(
            ("real", "bank", "gan"), _COLOURS, ("", "///", "..."), strict=False
        ):
            width = draws * rows[f"{source}_share"].to_numpy()
            bars = ax.barh(
                range(len(rows)), width, left=left, color=colour, hatch=hatch, ec="w", label=source
            )
            left = left + width
        ax.bar_label(bars, [f"{count:,.0f}" for count in draws], padding=2, fontsize=8)
        ax.set_yticks(
            range(len(rows)), _short_names(rows["label"]) if ax is axes[0] else [""] * len(rows)
        )
        ax.set(title=arm, xlim=(0, limit), xticks=[])
        ax.invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _confusions(results: Results) -> Figure:
    count = len(results.classes)
    side_by_side = count <= 10
    figure, axes = _panels(3, 3 if side_by_side else 1, height=3.9 if side_by_side else 11)
    for ax, (name, rows) in zip(axes, results.confusions.groupby("model", sort=False), strict=True):
        counts = rows["images"].to_numpy().reshape(count, count)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        for row, column in np.argwhere(counts) if count <= 30 else []:
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(
                column, row, counts[row, column], ha="center", va="center", color=colour, size=8
            )
        names = _short_names(results.classes)
        ax.set_xticks(range(count), names, rotation=50, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(count), names)
        ax.set(title=name, xlabel="predicted", ylabel="true")
    return figure


def _curves(results: Results) -> Figure:
    measures = {
        "train_loss": "training loss",
        "val_loss": "validation loss",
        "val_macro_auc": "validation macro AUC",
    }
    stages = results.curves.groupby("stage")
    figure, axes = _panels(3 * len(stages), columns=3, height=2.6)
    for number, (stage, curves) in enumerate(stages):
        row = axes[3 * number : 3 * number + 3]
        lines = curves.groupby(["backbone", "arm"], sort=False)
        for ax, (column, title) in zip(row, measures.items(), strict=True):
            for (backbone, arm), rows in lines:
                name = arm if stage == "compare" else f"{_short(backbone)}, {arm}"
                ax.plot(rows.groupby("step")[column].mean(), label=name)
            ax.set(title=f"{stage}: {title}", xlabel="step", xlim=(0, None))
        row[-1].legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((11.5, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _short(name: str) -> str:
    name = "".join(filter(str.isprintable, name))  # SVG cannot hold control characters
    return name if len(name) <= 26 else f"{name[:25]}…"


def _short_names(names: Sequence[str] | pd.Series) -> list[str]:
    return [_short(name) for name in names]


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
