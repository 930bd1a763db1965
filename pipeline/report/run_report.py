"""The report stage."""

from typing import Any

import numpy as np
import pandas as pd

from data.settings import SPLITS, Arm
from data.store import open_pool
from pipeline.frames import read_frame
from pipeline.members import Member
from pipeline.report import model_figures, model_summary, stage_figures, stage_summary
from pipeline.report.assessment import Assessment
from pipeline.report.comparisons import Comparisons
from pipeline.report.page import Page, flow_of_images
from pipeline.report.results import Results
from pipeline.stages.member_results import MemberResults
from pipeline.storage import read_json
from pipeline.tasks import PUBLIC, Job

_MANY_COPIES = 0.005


def write_report(
    job: Job,
    members: list[Member],
    final_arm: Arm,
    drawn: bool,
    preprocess: list[str],
    settings: dict[str, Any],
) -> None:
    files, subgroups = MemberResults(job.inputs, members), read_json(job.inputs["subgroups"])
    final = [
        member
        for member in files.by_arm[final_arm]
        if member.stage == "train" and not member.variant
    ]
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
    warnings += read_json(job.inputs["split warnings"])
    paper, settings = settings["paper"], {k: v for k, v in settings.items() if k != "paper"}
    comparisons = Comparisons(results, paper["on_ham10000"] if findings["is_ham10000"] else {})
    pictured = preprocess and settings["report"]["mistakes"]
    many_copies = near["crossing"] > _MANY_COPIES * len(test.labels)
    (warnings if many_copies else findings["notes"]).extend(near["notes"])
    used = {name: count for name in SPLITS if (count := results.counts[name].sum())}
    page = Page(
        title="The model, and what each stage did",
        assessment=test,
        summary=[*model_summary.sentences(test, "test"), *stage_summary.sentences(results)],
        warnings=[*warnings, *stage_summary.warnings(results)],
        notes=findings["notes"],
        tables=test.tables()
        | results.tables()
        | comparisons.tables()
        | {"flow": flow_of_images(findings["left_out"], used)},
        charts=model_figures.draw_all(test, results.confusions)
        | stage_figures.draw_all(results)
        | (_before_and_after(job, preprocess) if pictured else {}),
        mistakes=read_json(job.inputs["mistakes"]),
        settings=settings,
        facts={
            "split": "test",
            "paper": {key: paper[key] for key in ("title", "note")},
            "final_arm": final_arm,
            "flagged_arms": files.flagged,
            "folds": settings["split"]["folds"],
            "compared_on": (results.of("compare") or final)[-1].backbone,
        },
    )
    page.write(job.out / PUBLIC)
    job.say(
        *stage_summary.paper_tables(comparisons, paper),
        *stage_summary.terminal_table(results),
        *page.prose(),
    )


def _before_and_after(job: Job, steps: list[str]) -> dict[str, bytes]:
    from pipeline.report.preprocessing_figure import draw

    images = read_frame(job.inputs["usable"]).query("split == 'train'")
    shown = images.iloc[np.argsort(images.groupby("label").cumcount(), kind="stable")[:8]]
    return draw(open_pool(job.inputs["real"])[shown["row"].to_numpy()], shown["label"], steps)
