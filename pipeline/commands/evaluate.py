"""`lesionforge evaluate`: a finished model on an outside labelled set."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lesionforge.data.errors import UserError
from lesionforge.data.labels.label_map import map_labels
from lesionforge.data.labels.labelling import find_samples
from lesionforge.data.labels.samples import OWN_COLUMNS
from lesionforge.data.labels.subgroups import subgroup_columns
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import build_store, open_pool
from lesionforge.data.sources.download import HAM10000, download
from lesionforge.data.sources.files import DataFiles
from lesionforge.pipeline.commands.output_folders import new_folder
from lesionforge.pipeline.commands.paths import AnyPath, as_path, data_source, existing_file
from lesionforge.pipeline.engine.console import progress_bar
from lesionforge.pipeline.engine.frames import classes_of
from lesionforge.pipeline.models.memory import overlap_with
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.report import model_figures, model_summary
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.mistakes import confident_mistakes
from lesionforge.pipeline.report.page import Page, flow_of_images
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.machine import cores
from lesionforge.pipeline.settings.resolve import resolve
from lesionforge.pipeline.stages.outside_sets import new_cases


def evaluate(
    model: Model,
    data: AnyPath,
    out: AnyPath,
    labels: AnyPath | None = None,
    label_map: Mapping[str, Sequence[str]] | None = None,
    assignments: Sequence[str] = (),
) -> Page:
    """Writes the report into `out`. Nothing is fitted to this data."""
    for assignment in assignments:
        if assignment.replace('"', "").partition(".")[0] not in ("labels", "report"):
            raise UserError(f"An evaluation takes settings of labels and report, not {assignment}.")
    labels_file = "" if labels is None else str(existing_file(labels))
    paths = {"data": str(data_source(data)), "labels_file": labels_file}
    inherited = f"report.mistakes={model.files.mistakes}"
    config = resolve(preset="cpu", assignments=[inherited, *assignments], paths=paths)
    return _evaluate(model, config, as_path(out), label_map or {})


def _evaluate(
    model: Model, config: Config, out: Path, label_map: Mapping[str, Sequence[str]]
) -> Page:
    data = config.data_path
    if config.data == HAM10000:
        download(print)
    if data is None or not data.exists():
        raise UserError(f"'{config.data}' does not exist. Check the path.")
    config.refuse_inside_data(out)
    model.files.refuse_inside_data(out)
    with (
        new_folder(out) as folder,
        tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch,
        DataFiles(data) as files,
    ):
        labels_file = Path(config.labels_file) if config.labels_file else None
        samples, decider = find_samples(files, labels_file, config.labels), model.decider
        names = map_labels(classes_of(samples.table), decider.classes, decider.malignant, label_map)
        own = samples.table.columns.difference(OWN_COLUMNS, sort=False).tolist()
        subgroups = subgroup_columns(own, config.report.subgroups)

        store, paths = Path(scratch, "images.npy"), samples.table["path"].tolist()
        decoded = build_store(store, paths, files.read, model.image_size, cores())
        overlap_of = partial(overlap_with, model.files, pool=open_pool(store), threads=cores())
        new = new_cases(samples, decoded, names, overlap_of)
        cases, excluded = new.cases, new.excluded
        images = Selection.of(open_pool(store), cases["row"].to_numpy())

        decider = replace(decider, merge=names.classes)
        with progress_bar("predicting", len(images)) as bar:
            outputs = model.committee.outputs(images, bar.update)
        named = list(zip(model.backbones, outputs, strict=True))
        result = Assessment(decider, cases, named, subgroups, *model.inspector(images))
        write_for_users(result.predictions(), folder / "predictions.csv")
        write_for_users(excluded, folder / "excluded.csv")

        warnings = model_summary.warnings(result, model.files.description["drawn"])
        page = Page(
            title="The model on outside data",
            assessment=result,
            summary=[*model_summary.sentences(result, "outside"), new.checked],
            warnings=[*warnings, *new.warnings],
            notes=new.notes,
            tables=result.tables()
            | {"flow": flow_of_images(excluded["reason"], {"evaluated": len(cases)})},
            charts=model_figures.draw_all(result),
            mistakes=confident_mistakes(
                cases, images, result.mean, decider, model.committee, config.report.mistakes
            ),
            settings=config.model_dump(include={"labels", "report"}) | {"classes": names.classes},
            facts={"split": "outside"},
        )
        page.write(folder)
    return page
