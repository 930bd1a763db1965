"""Writes `report.html`, and the same numbers and figures as files."""

import importlib.metadata
import textwrap
from typing import Any

import tomli_w

from data.settings import Arm
from data.tables import write_for_users
from pipeline.frames import records
from pipeline.plan import Member
from pipeline.rendering import data_url, render
from pipeline.report import figures, summary
from pipeline.report.results import Results
from pipeline.storage import read_json, write_json
from pipeline.tasks import Job

_DRAWN = "These images are drawn. The results show that the stages work, and nothing about skin."
_LIBRARIES = ("torch", "timm", "imaug", "numpy", "scikit-learn", "pillow")


def write_report(
    job: Job, members: list[Member], final_arm: Arm, drawn: bool, settings: dict[str, Any]
) -> None:
    results = Results(job.inputs, members, final_arm, settings["decision"])
    findings = read_json(job.inputs["findings"])
    warnings = [_DRAWN] * drawn + [findings["warning"]] * bool(findings["warning"])
    near = read_json(job.inputs["near duplicates"])
    (warnings if near["crossing"] else findings["notes"]).extend(near["notes"])
    warnings += summary.warnings(results)
    sentences = summary.sentences(results)

    tables = {}
    for name, table in results.tables().items():
        write_for_users(table, job.public(f"tables/{name}.csv"))
        tables[name] = records(table)
    charts = figures.draw_all(results)
    for name, svg in charts.items():
        job.public(f"figures/{name}.svg").write_bytes(svg)
    facts = {
        "split": "test",
        "classes": results.classes,
        "final_arm": final_arm,
        "flagged_arms": results.flagged,
        "decision": results.decision,
        "summary": sentences,
        "warnings": warnings,
        "versions": {name: importlib.metadata.version(name) for name in _LIBRARIES},
    }
    overall = {row["measure"]: row["value"] for row in tables["final"] if not row["label"]}
    write_json(job.public("metrics.json"), overall | facts | {"tables": tables})
    render(
        "report.html",
        job.public("report.html"),
        **facts,
        tables=tables,
        charts={name: data_url(svg, "image/svg+xml") for name, svg in charts.items()},
        names=summary.MEASURE_NAMES,
        notes=findings["notes"],
        cheap_backbone=members[0].backbone,
        settings=tomli_w.dumps(settings),
    )
    prose = [textwrap.fill(line, 100, subsequent_indent="  ") for line in [*sentences, *warnings]]
    job.say(*summary.terminal_table(results), *prose)
