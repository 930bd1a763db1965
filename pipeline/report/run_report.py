"""The report stage."""

from typing import Any

import numpy as np
import pandas as pd

from data.settings import SPLITS, Arm
from pipeline.frames import read_frame
from pipeline.members import Member
from pipeline.report import model_figures, model_summary, stage_figures, stage_summary
from pipeline.report.assessment import Assessment
from pipeline.report.page import Page, flow_of_images
from pipeline.report.results import Results
from pipeline.stages.member_results import MemberResults
from pipeline.storage import read_json
from pipeline.tasks import PUBLIC, Job

_MANY_COPIES = 0.005


def write_report(
    job: Job, members: list[Member], final_arm: Arm, drawn: bool, settings: dict[str, Any]
) -> None:
    files, subgroups = MemberResults(job.inputs, members), read_json(job.inputs["subgroups"])
    final = [member for member in files.by_arm[final_arm] if member.stage == "train"]
    test = Assessment(
        files.deciders[final_arm],
        pd.concat(
            [read_frame(job.inputs["test"]), read_frame(job.inputs["test_facts"])[subgroups]],
            axis=1,
        ),
        [(member.backbone, files.output(member)) for member in final],
        subgroups,
        np.load(job.inputs["strangeness"]),
    )
    results = Results(files, final_arm, test)
    findings, near = (read_json(job.inputs[name]) for name in ("findings", "near duplicates"))
    warnings = [*model_summary.warnings(test, drawn), *findings["warnings"]]
    (warnings if near["crossing"] > _MANY_COPIES * len(test.labels) else findings["notes"]).extend(
        near["notes"]
    )
    used = {name: count for name in SPLITS if (count := results.counts[name].sum())}
    page = Page(
        title="The model, and what each stage did",
        assessment=test,
        summary=[*model_summary.sentences(test, "test"), *stage_summary.sentences(results)],
        warnings=[*warnings, *stage_summary.warnings(results)],
        notes=findings["notes"],
        tables=test.tables()
        | results.tables()
        | {"flow": flow_of_images(findings["left_out"], used)},
        charts=model_figures.draw_all(test, results.confusions) | stage_figures.draw_all(results),
        mistakes=read_json(job.inputs["mistakes"]),
        settings=settings,
        facts={
            "split": "test",
            "final_arm": final_arm,
            "flagged_arms": files.flagged,
            "folds": settings["split"]["folds"],
            "compared_on": settings["compare"]["recipe"]["model"],
        },
    )
    page.write(job.out / PUBLIC)
    job.say(*stage_summary.terminal_table(results), *page.prose())
