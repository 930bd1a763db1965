"""Writes `report.html`, and the same numbers and figures as files."""

import importlib.metadata
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from lesionforge.data.balancing.sources import CONTROL, UNBALANCED_ARM, ImageSource
from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.data.labels.tables import write_for_users
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.engine.storage import write_json
from lesionforge.pipeline.pages.rendering import render
from lesionforge.pipeline.report import words
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.canvas import Chart, for_page
from lesionforge.pipeline.report.model_figures import model_charts
from lesionforge.pipeline.report.stage_figures import stage_charts

_LIBRARIES = ("lesionforge", "torch", "timm", "imaug", "numpy", "scikit-learn", "pillow")


@dataclass(frozen=True)
class Page:
    title: str
    about: dict[str, str]
    """What the top of the page names, such as the data."""
    assessment: Assessment
    summary: list[str]
    warnings: list[str]
    notes: list[str]
    tables: dict[str, pd.DataFrame]
    mistakes: list[dict[str, Any]]
    settings: dict[str, Any]
    facts: dict[str, Any]
    sources: Sequence[ImageSource] = ()
    pictures: Mapping[str, Chart] = field(default_factory=dict)
    """Charts that show images, and so cannot be drawn from the tables."""

    def write(self, folder: Path) -> None:
        for name in ("tables", "figures"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        mistakes = {"mistakes": pd.DataFrame(self.mistakes).iloc[:, :-1]} if self.mistakes else {}
        tables = {}
        for name, table in (self.tables | mistakes).items():
            write_for_users(table, folder / f"tables/{name}.csv")
            tables[name] = records(table)
        decider = self.assessment.decider
        facts = self.facts | {
            "about": self.about | {"date": date.today().isoformat()},
            "classes": decider.classes,
            "decision": decider.rule,
            "temperature": decider.calibration.temperature,
            "malignant": decider.malignant,
            "wanted_sensitivity": decider.wanted_sensitivity,
            "threshold": decider.threshold,
            "refused": int(self.assessment.refused.sum()),
            "summary": self.summary,
            "warnings": self.warnings,
            "versions": {name: _version(name) for name in _LIBRARIES},
        }
        overall = {row["measure"]: row["value"] for row in tables["final"] if not row["label"]}
        write_json(folder / "metrics.json", overall | facts | {"tables": tables})
        charts = {**charts_of(self.tables, facts), **self.pictures}
        render(
            "report.html",
            folder / "report.html",
            **facts,
            title=self.title,
            tables=tables,
            charts={n: for_page(own, folder / f"figures/{n}.svg") for n, own in charts.items()},
            mistakes=self.mistakes,
            names=words.MEASURE_NAMES,
            words=words,
            spelt_out=spelt_out,
            sources={source.name: source for source in self.sources},
            real_only_arms=(UNBALANCED_ARM, CONTROL),
            notes=self.notes,
            settings=tomli_w.dumps(self.settings),
        )

    def prose(self) -> list[str]:
        lines = [*self.summary, *self.warnings]
        return [textwrap.fill(line, 100, subsequent_indent="  ") for line in lines]


def charts_of(tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> dict[str, Chart]:
    """From what `metrics.json` holds, so that a paper gets the charts of the report."""
    charts = model_charts(tables, facts["decision"])
    if "steps" in tables:
        charts |= stage_charts(tables, facts["decision"], facts["flagged_arms"])
    return charts


def flow_of_images(reasons: Iterable[str], used: Mapping[str, int]) -> pd.DataFrame:
    """From all that was found, through each reason to leave something out, to each use."""
    left_out = pd.Series([reason.partition(":")[0] for reason in reasons]).value_counts()
    rows = [("found", "images and rows", left_out.sum() + sum(used.values()))]
    rows += [("left out", str(reason), count) for reason, count in left_out.items()]
    rows += [("used", use, count) for use, count in used.items()]
    return pd.DataFrame(rows, columns=["part", "name", "images"])


def _version(library: str) -> str:
    """A clone runs without being installed."""
    return next(
        (d.version for d in importlib.metadata.distributions(name=library)), "not installed"
    )
