"""What a sweep found: each arm's scores by the number of training images, and their differences."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import cycle, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionforge.data.balancing.sources import CONTROL, Arm, sources_of
from lesionforge.data.labels.tables import write_for_users
from lesionforge.ensemble.intervals import HELPED, HURT, MIN_SEEDS, paired_effect, verdicts
from lesionforge.ensemble.metrics import Floats
from lesionforge.ensemble.scoring import Draws, Scorer
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.pages.rendering import render, signed
from lesionforge.pipeline.report.canvas import COLOURS, GREY, MARKERS, Chart, Panel, for_page, short
from lesionforge.pipeline.report.words import MEASURE_NAMES, reason, step_name

MEASURES = ("macro_auc", "balanced_accuracy")
_NAMING_COLUMNS = ["per_class", "draw", "arm", "seed", "set"]


@dataclass(frozen=True)
class Scored:
    per_class: int
    draw: int
    arm: Arm
    seed: int
    set: str
    measures: Draws
    generated_share: float
    """Of its training draws. It falls where the gate rejects a class."""


def write_sweep(
    folder: Path, results: Sequence[Scored], scorers: Mapping[str, Scorer], facts: dict[str, Any]
) -> list[str]:
    """Returns the findings, as sentences."""
    table = pd.DataFrame(vars(result) for result in results)
    for name in MEASURES:
        table[name] = [result.measures[name][0] for result in results]
    differences = _differences(table, scorers)
    means = table.groupby(["set", "per_class", "arm"], sort=False)[[*MEASURES, "generated_share"]]
    summary = _sentences(differences)
    write_for_users(table[[*_NAMING_COLUMNS, *MEASURES]], folder / "sweep.csv")
    write_for_users(differences, folder / "differences.csv")
    render(
        "sweep.html",
        folder / "report.html",
        **facts,
        summary=summary,
        means=records(means.mean().reset_index()),
        differences=records(differences),
        charts={name: for_page(_curves(table, differences, name)) for name in MEASURES},
        reason=reason,
        names=MEASURE_NAMES,
    )
    return summary


def _controls(arm: Arm, arms: Sequence[Arm]) -> list[Arm]:
    """A generator must also beat the cheaper source that would stand in for it."""
    stand_ins = [source.stand_in for source in sources_of(arm) if source.stand_in in arms]
    return [] if arm == CONTROL else [CONTROL, *stand_ins]


def _differences(table: pd.DataFrame, scorers: Mapping[str, Scorer]) -> pd.DataFrame:
    """Paired over draws and over lesions. Each set and measure is one family of comparisons."""
    rows: list[dict[str, Any]] = []
    for (name, on_set), measure in product(table.groupby("set", sort=False), MEASURES):
        family, effects = [], []
        for per_class, own in on_set.groupby("per_class"):
            by_arm = {arm: _by_draw(part, measure) for arm, part in own.groupby("arm", sort=False)}
            for arm in by_arm:
                for control in _controls(arm, list(by_arm)):
                    changes, groups = by_arm[arm] - by_arm[control], scorers[name].groups
                    effects.append(paired_effect(changes, groups, measure != "macro_auc"))
                    family.append({"per_class": per_class, "arm": arm, "control": control})
        for row, effect, verdict in zip(family, effects, verdicts(effects), strict=True):
            rows.append(
                {"set": name, "measure": measure, **row, **asdict(effect), "verdict": verdict}
            )
    return pd.DataFrame(rows).rename(columns={"seeds": "draws"})


def _by_draw(rows: pd.DataFrame, measure: str) -> Floats:
    seeds = [[own[measure] for own in part] for _, part in rows.groupby("draw")["measures"]]
    return np.mean(seeds, axis=1)


def _sentences(differences: pd.DataFrame) -> list[str]:
    auc = differences[differences["measure"] == "macro_auc"]
    lines = [
        f"On {row.set}, with {row.per_class:,} images, {row.arm} {row.verdict} against "
        f"{row.control}: macro AUC {signed(row.change, 3)} ({signed(row.low, 3)} to "
        f"{signed(row.high, 3)})."
        for row in auc[auc["verdict"].isin([HELPED, HURT])].itertuples()
    ]
    if auc["draws"].max() < MIN_SEEDS:
        return [f"The differences are only shown: a verdict needs {MIN_SEEDS} draws."]
    return lines or ["No arm clearly changed macro AUC at any size."]


def _curves(table: pd.DataFrame, differences: pd.DataFrame, measure: str) -> Chart:
    sets, arms, sizes = (list(table[column].unique()) for column in ("set", "arm", "per_class"))
    styles = list(zip(arms, cycle(COLOURS), cycle(MARKERS)))
    differences = differences[
        (differences["measure"] == measure) & (differences["control"] == CONTROL)
    ]

    def by_size(ax: Axes) -> None:
        ax.set(xscale="log", xlabel="training images of a class")
        ax.set_xticks(sizes, map(str, sizes))
        ax.minorticks_off()
        ax.grid(axis="y")

    def scores(name: str, ax: Axes) -> None:
        for arm, colour, marker in styles:
            own = table[(table["set"] == name) & (table["arm"] == arm)]
            means = own.groupby("per_class")[measure].mean()
            ax.plot(means, label=step_name(arm), color=colour, marker=marker)
        ax.legend(fontsize=8)
        by_size(ax)

    def changes(name: str, ax: Axes) -> None:
        ax.axhline(0, color=GREY, linewidth=0.8, marker="")
        for number, (arm, colour, marker) in enumerate(styles):
            rows = differences[(differences["set"] == name) & (differences["arm"] == arm)]
            apart = rows["per_class"] * 1.04 ** (number - len(arms) / 2)
            ax.plot(apart, rows["change"], linestyle="", color=colour, marker=marker)
            ax.vlines(apart, rows["low"], rows["high"], colour)
        by_size(ax)

    kinds = {MEASURE_NAMES[measure]: scores, f"change from {CONTROL}, with its interval": changes}
    return [
        Panel(f"{short(name)}: {title}", 3, partial(draw, name))
        for name in sets
        for title, draw in kinds.items()
    ]
