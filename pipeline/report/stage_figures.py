"""Charts of a run's stages and members."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lesionforge.data.balancing.sources import ADDED_SOURCES
from lesionforge.ensemble.scoring import ALL_CLASSES
from lesionforge.pipeline.report.canvas import COLOURS, GREY, as_svg, panels, short, short_names
from lesionforge.pipeline.report.forest import forest
from lesionforge.pipeline.report.model_summary import MEASURE_NAMES
from lesionforge.pipeline.report.results import Results
from lesionforge.pipeline.report.step_scores import BACKBONES, step_name
from lesionforge.pipeline.report.steps import CLASS_MEASURES_COMPARED

_FEW_PANELS = 12
_LOOK_CAPTIONS = {source.look: source.look_caption for source in ADDED_SOURCES}
_HATCHES = ("", "///", "...", "xx")


def draw_all(results: Results) -> dict[str, bytes]:
    charts: dict[str, Callable[[], Figure]] = {
        **{f"forest_{name}": partial(forest, results, name) for name in CLASS_MEASURES_COMPARED},
        "steps": partial(_steps, results),
        "balance": partial(_balance, results),
        "cost": partial(_cost, results.models),
    }
    if len(results.curves):
        charts["curves"] = partial(_curves, results)
    if len(results.shortcuts):
        charts["shortcuts"] = partial(_shortcuts, results.shortcuts)
    return as_svg(charts)


def _steps(results: Results) -> Figure:
    names = list(results.steps["step"].unique())
    count = len(results.classes) + 1
    columns, many = 5 if count % 5 == 0 else 4, count > _FEW_PANELS
    figure, axes = panels(count, columns, height=1.7 if many else 2.7)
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
        ax.set(ylim=(0, 1.03), xlim=(-0.5, len(names) - 0.5), title=short(label) or "All classes")
        # Ticks take most of the time, so among many panels only every third row has names.
        from_last = (count - 1) // columns - axes.index(ax) // columns
        shown = [] if many and from_last % 3 else names
        ax.set_xticks(range(len(shown)), shown, rotation=50, ha="right", rotation_mode="anchor")
        ax.set_yticks([0, 0.5, 1] if many else np.linspace(0, 1, 6))
        ax.grid(axis="y")
    for ax in axes[:2]:
        ax.legend(fontsize=8, labelspacing=0.2)
    return figure


def _balance(results: Results) -> Figure:
    arms = list(results.files.sets)
    figure, axes = panels(len(arms), columns=5, height=0.9 + 0.25 * len(results.classes))
    training_images = results.balance.groupby("arm")["real_images"].sum().max()
    limit = results.balance["share_of_draws"].max() * training_images * 1.22
    for ax, arm in zip(axes, arms, strict=True):
        rows = results.balance[results.balance["arm"] == arm]
        draws, left = rows["share_of_draws"].to_numpy() * training_images, np.zeros(len(rows))
        for source, colour, hatch in zip(results.sources, cycle(COLOURS), cycle(_HATCHES)):
            width = draws * rows[f"{source}_share"].to_numpy()
            bars = ax.barh(
                range(len(rows)), width, left=left, color=colour, hatch=hatch, ec="w", label=source
            )
            left = left + width
        ax.bar_label(
            bars, [f"{count:,.0f}" for count in draws], padding=2, fontsize=8, in_layout=False
        )
        names = short_names(rows["label"]) if ax is axes[0] else []
        ax.set_yticks(range(len(names)), names)
        ax.set(title=arm, xlim=(0, limit), xticks=[])
        ax.invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _shortcuts(table: pd.DataFrame) -> Figure:
    arms, classes = table["arm"].unique(), table["label"].unique()
    figure, axes = panels(table["way"].nunique(), columns=2, height=0.8 + 0.27 * len(classes))
    for ax, (way, rows) in zip(axes, table.groupby("way", sort=False), strict=True):
        before, change = (
            rows[c].to_numpy(float).reshape(len(arms), -1).T for c in ("recall", "change")
        )
        ax.imshow(change, cmap="PuOr", vmin=-1.2, vmax=1.2, aspect="auto", interpolation="none")
        for row, column in np.argwhere(np.isfinite(change)):
            was, moved = before[row, column], change[row, column]
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "in_layout": False}
            colour = "white" if abs(moved) > 0.75 else "black"
            ax.text(column, row, f"{was:.2f} → {was + moved:z.2f}", color=colour, **style)
        ax.set_xticks(range(len(arms)), map(step_name, arms))
        ax.set_yticks(range(len(classes)), short_names(classes))
        ax.set(title=f"sensitivity, untouched → {_LOOK_CAPTIONS[way]}")
    return figure


def _cost(models: pd.DataFrame) -> Figure:
    models = models[models["variant"] == ""]
    table = models.assign(minutes=models["seconds"] / 60, weights=models["parameters"] / 1e6)
    figure, axes = panels(2, columns=2, height=2.9)
    costs = {"minutes": "training minutes", "weights": "million weights"}
    for ax, (column, name) in zip(axes, costs.items(), strict=True):
        for (stage, backbone), rows in table.groupby(["stage", "backbone"], sort=False):
            label = f" {short(backbone)}" + (" (compare)" if stage == "compare" else "")
            style = {"color": GREY, "marker": "x"} if stage == "compare" else {"markersize": 7}
            ax.plot(rows[column], rows["balanced_accuracy"], linestyle="", label=label, **style)
        ax.set(xlabel=name, ylabel="balanced accuracy", xlim=(0, table[column].max() * 1.08))
        ax.grid()
    axes[-1].legend(
        loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, ncols=1 + len(axes[-1].lines) // 15
    )
    return figure


def _curves(results: Results) -> Figure:
    measures = {
        "train_loss": "training loss",
        "val_loss": "validation loss",
        "val_macro_auc": "validation macro AUC",
    }
    stages = results.curves[results.curves["variant"] == ""].groupby("stage")
    figure, axes = panels(3 * len(stages), columns=3, height=2.6)
    for number, (stage, curves) in enumerate(stages):
        row = axes[3 * number : 3 * number + 3]
        lines = curves.groupby(["backbone", "arm"], sort=False)
        for ax, (column, title) in zip(row, measures.items(), strict=True):
            for (backbone, arm), rows in lines:
                name = arm if stage == "compare" else f" {short(backbone)}, {arm}"
                ax.plot(rows.groupby("step")[column].mean(), label=name)
            ax.set(title=f"{stage}: {title}", xlabel="step", xlim=(0, None))
        row[-1].legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
