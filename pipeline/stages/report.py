"""The report stage."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import (
    Arm,
    ImageSource,
    source_named,
    source_names,
)
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.settings import SPLITS
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.engine.jobs import PUBLIC, Job
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.plan.members import Member, in_fold
from lesionforge.pipeline.report import model_summary, stage_summary
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.canvas import Chart
from lesionforge.pipeline.report.comparisons import Comparisons
from lesionforge.pipeline.report.imported import saw_held_out_images
from lesionforge.pipeline.report.imported import sentences as import_sentences
from lesionforge.pipeline.report.member_results import MemberResults, read_deciders
from lesionforge.pipeline.report.page import Page, flow_of_images
from lesionforge.pipeline.report.results import Results

_MANY_COPIES = 0.005


def write_report(
    job: Job,
    member_files: Mapping[str, Path],
    usable_path: Path,
    val_path: Path,
    test_path: Path,
    test_facts_path: Path,
    shortcuts: Mapping[str, Path],
    verdicts: Mapping[str, Path],
    imported: Mapping[str, Path],
    outside: Mapping[str, Path],
    findings_path: Path,
    subgroups_path: Path,
    near_duplicates_path: Path,
    choice_path: Path,
    deciders_path: Path,
    strangeness_path: Path,
    real_path: Path,
    mistakes_path: Path,
    members: list[Member],
    final_arm: Arm,
    drawn: bool,
    preprocess: list[str],
    settings: dict[str, Any],
    about: dict[str, str],
    faults_path: Path | None = None,
    with_metadata_path: Path | None = None,
) -> None:
    files, subgroups = MemberResults(member_files, members), read_json(subgroups_path)
    final = [
        member
        for member in files.by_arm[final_arm]
        if member.stage == "train" and not member.variant
    ]
    imports = list(map(read_json, imported.values()))
    sources = [source_named(name) for name in source_names(own["name"] for own in imports)[1:]]
    deciders, images = read_deciders(deciders_path), read_frame(usable_path)
    test = Assessment(
        deciders[final_arm],
        pd.concat(
            [read_frame(test_path), read_frame(test_facts_path)[subgroups]],
            axis=1,
        ),
        [(member.backbone, files.output(member)) for member in final],
        subgroups,
        np.load(strangeness_path),
        np.load(faults_path) if faults_path else None,
    )
    results = Results(
        files,
        final_arm,
        test,
        settings["train"]["means"],
        deciders,
        read_json(choice_path),
        images,
        read_frame(val_path),
        _joined(list(map(read_frame, shortcuts.values()))),
        _gate_table(verdicts, members, sources),
        with_metadata=np.load(with_metadata_path) if with_metadata_path else None,
    )
    findings, near = read_json(findings_path), read_json(near_duplicates_path)
    warnings = [*model_summary.warnings(test, drawn), *findings["warnings"]]
    paper, settings = settings["paper"], {k: v for k, v in settings.items() if k != "paper"}
    comparisons = Comparisons(results, paper["on_ham10000"] if findings["is_ham10000"] else {})
    pictured = preprocess and settings["report"]["mistakes"]
    many_copies = near["crossing"] > _MANY_COPIES * len(test.labels)
    (warnings if many_copies else findings["notes"]).extend(near["notes"])
    warnings += [" ".join(import_sentences(own)) for own in imports]
    used = {name: count for name in SPLITS if (count := results.counts[name].sum())}
    outside_sets = list(map(read_json, outside.values()))
    page = Page(
        title="The model, and what each stage did",
        about=about,
        assessment=test,
        summary=[
            *model_summary.sentences(test, "test"),
            *(found["summary"][0] for found in outside_sets),
            *stage_summary.sentences(results),
        ],
        warnings=[*warnings, *stage_summary.warnings(results)],
        notes=findings["notes"],
        tables=test.tables()
        | results.tables()
        | comparisons.tables()
        | _outside_tables(outside_sets)
        | {"flow": flow_of_images(findings["left_out"], used)},
        pictures=_before_and_after(images, real_path, preprocess) if pictured else {},
        mistakes=read_json(mistakes_path),
        settings=settings,
        sources=sources,
        facts={
            "split": "test",
            "outside": [
                {k: v for k, v in found.items() if k != "tables"} for found in outside_sets
            ],
            "paper": {key: paper[key] for key in ("title", "note")},
            "final_arm": final_arm,
            "flagged_arms": [
                *files.flagged,
                *(i["name"] for i in imports if saw_held_out_images(i)),
            ],
            "folds": settings["split"]["folds"],
            "compared_on": (results.of("compare") or final)[-1].backbone,
        },
    )
    page.write(job.out / PUBLIC)
    job.say(
        *stage_summary.beside_the_paper(comparisons, paper),
        *stage_summary.terminal_table(results),
        *page.prose(),
    )


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _outside_tables(sets: list[dict[str, Any]]) -> dict[str, pd.DataFrame]:
    """Each kind of table once, with a column that names the set."""
    tables: dict[str, list[dict[str, Any]]] = {}
    for found in sets:
        for kind, rows in found["tables"].items():
            named = [{"set": found["name"]} | row for row in rows]
            tables.setdefault(f"outside_{kind}", []).extend(named)
    return {name: pd.DataFrame(rows) for name, rows in tables.items()}


def _gate_table(
    verdicts: Mapping[str, Path], members: list[Member], sources: list[ImageSource]
) -> pd.DataFrame:
    tables = [
        read_frame(path).assign(fold=fold, source=source.name)
        for fold in sorted({member.fold for member in members})
        for source in sources
        if (path := verdicts.get(in_fold(f"verdicts of {source.name}", fold)))
    ]
    return _joined(tables)


def _before_and_after(usable: pd.DataFrame, real_path: Path, steps: list[str]) -> dict[str, Chart]:
    from lesionforge.pipeline.report.preprocessing_figure import before_and_after

    images = usable.query("split == 'train'")
    shown = images.iloc[np.argsort(images.groupby("label").cumcount(), kind="stable")[:9]]
    pixels = open_pool(real_path)[shown["row"].to_numpy()]
    return {"preprocessing": before_and_after(pixels, shown["label"].tolist(), steps)}
