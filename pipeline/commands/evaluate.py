"""`lesionforge evaluate`: a finished model on an outside labelled set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lesionforge.data.labels.label_map import map_labels
from lesionforge.data.labels.samples import OWN_COLUMNS
from lesionforge.data.labels.subgroups import subgroup_columns
from lesionforge.data.labels.tables import write_for_users
from lesionforge.pipeline.commands.labelled_data import labelled_data, settings_for
from lesionforge.pipeline.commands.output_folders import new_folder
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.frames import classes_of
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.report import model_summary
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.mistakes import confident_mistakes
from lesionforge.pipeline.report.page import Page, flow_of_images
from lesionforge.pipeline.settings.layers import require_within


def evaluate(
    model: Model,
    data: AnyPath,
    out: AnyPath,
    labels: AnyPath | None = None,
    label_map: Mapping[str, Sequence[str]] | None = None,
    assignments: Sequence[str] = (),
) -> Page:
    """Writes the report into `out`. Nothing is fitted to this data."""
    require_within(assignments, ["labels", "report"])
    config = settings_for(model, data, labels, as_path(out), assignments)
    with new_folder(as_path(out)) as folder, labelled_data(config, folder.parent) as labelled:
        samples, decider = labelled.samples, model.decider
        names = map_labels(
            classes_of(samples.table), decider.classes, decider.malignant, label_map or {}
        )
        own = samples.table.columns.difference(OWN_COLUMNS, sort=False).tolist()
        subgroups = subgroup_columns(own, config.report.subgroups)

        new, images = labelled.new_to(model, names)
        cases, excluded = new.cases, new.excluded
        decider = replace(decider, merge=names.classes)
        outputs = model.committee.outputs(images, labelled.begin(len(images), "predicting"))
        named = list(zip(model.backbones, outputs, strict=True))
        checks = model.inspector(images, labelled.begin(len(images), "checking photos"))
        result = Assessment(decider, cases, named, subgroups, *checks)
        write_for_users(result.predictions(), folder / "predictions.csv")
        write_for_users(excluded, folder / "excluded.csv")

        warnings = model_summary.warnings(result, model.files.description["drawn"])
        page = Page(
            title="The model on outside data",
            about={"data": Path(data).resolve().name, "model": model.files.name},
            assessment=result,
            summary=[*model_summary.sentences(result, "outside"), new.checked],
            warnings=[*warnings, *new.warnings],
            notes=new.notes,
            tables=result.tables()
            | {"flow": flow_of_images(excluded["reason"], {"evaluated": len(cases)})},
            mistakes=confident_mistakes(
                cases, images, result.mean, decider, model.committee, config.report.mistakes
            ),
            settings=config.model_dump(include={"labels", "report"}) | {"classes": names.classes},
            facts={"split": "outside"},
        )
        page.write(folder)
    return page
