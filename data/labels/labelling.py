"""Where a data set's labels are: in which tables, or in its folders.

Tables and folders each propose a reading. One is acted on only if nothing contradicts it;
otherwise the run stops, with the candidates and the setting that picks each.
"""

from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.all_tables import Tables, notes_on_unused, read_tables
from lesionforge.data.labels.columns import Labels, find_labels
from lesionforge.data.labels.diagnoses import narrowed
from lesionforge.data.labels.facts import add_columns, add_ids_of_files, add_split
from lesionforge.data.labels.folders import FOLDER, Folders, Level
from lesionforge.data.labels.image_tables import ImageTable
from lesionforge.data.labels.joining import parts_from_row_lists
from lesionforge.data.labels.label_names import label_key, tidy_labels
from lesionforge.data.labels.matching import image_ids
from lesionforge.data.labels.photo_kinds import are_photo_kinds, notes_on_photo_kinds
from lesionforge.data.labels.rivals import refuse_rivals_of_folders
from lesionforge.data.labels.samples import OWN_COLUMNS, Samples, from_folders, from_tables
from lesionforge.data.labels.tables import column_key
from lesionforge.data.settings import LabelSettings
from lesionforge.data.sources.files import DataFiles
from lesionforge.data.sources.masks import find_masks

Readings = list[tuple[ImageTable, Labels]]


def find_samples(files: DataFiles, labels_file: Path | None, settings: LabelSettings) -> Samples:
    if not (images := files.images):
        raise UserError("No images were found. Give --data a folder or archive that holds them.")
    masks = find_masks(images, files.read)
    images = [path for path in images if path not in masks]
    tables, folders = read_tables(files, images, labels_file, settings), Folders(images)
    labelled, level = _chosen_reading(tables, folders, labels_file is not None, settings, images)
    samples = from_folders(level.names) if level else from_tables(files, images, labelled)
    samples.excluded += [(path, "a mask, by its few plain colours") for path in sorted(masks)]
    samples.table = samples.table.sort_index()

    if tables.row_lists and len(labelled) == 1:
        table = labelled[0][0]
        table.rows["split"] = parts_from_row_lists(tables.row_lists, table)
    else:
        tables.unused |= dict.fromkeys(tables.row_lists, "it is not known whose rows it numbers")
    add_columns(samples, tables.tied, {c for _, own in labelled for c in own.columns}, settings)
    add_split(samples, tables.tied, folders.parts)
    add_ids_of_files(samples, files, settings)
    _add_folder_levels(samples, folders, level)
    samples.notes += notes_on_unused(tables.unused)
    return _narrowed(samples, settings)


def _chosen_reading(
    tables: Tables, folders: Folders, is_given: bool, settings: LabelSettings, images: list[str]
) -> tuple[Readings, Level | None]:
    """Either the tables that hold the labels, or the level of folders that does."""
    wants_folders = settings.label_column == FOLDER or bool(settings.folder_level)
    candidates = [] if wants_folders else tables.tied[:1] if is_given else tables.tied
    found = [(table, labels) for table in candidates if (labels := find_labels(table, settings))]
    if sure := [(table, labels) for table, labels in found if not labels.guessed]:
        return _without_templates(sure), None
    may_be_folders = wants_folders or not (is_given or settings.label_column)
    level = folders.classes(settings.folder_level) if may_be_folders else None
    if found and not level:
        return _without_templates(found), None
    if not level or (tables.problems and not wants_folders):
        raise _no_labels(candidates, tables, images)
    if not wants_folders:
        refuse_rivals_of_folders(level, tables, settings)
    return [], level


def _without_templates(labelled: Readings) -> Readings:
    """A contest's sample submission gives every unlabelled image the same number."""
    if all(labels.values.nunique() == 1 for _, labels in labelled):
        return labelled
    return [
        (table, labels)
        for table, labels in labelled
        if labels.values.nunique() > 1 or not labels.values.str.fullmatch(r"[\d.]+").all()
    ]


def _add_folder_levels(samples: Samples, folders: Folders, classes: Level | None) -> None:
    """Kinds of photo become a column. No folder is named, since its name may be a patient's."""
    for level in folders.levels:
        if level is classes:
            continue
        if are_photo_kinds(level.distinct) and FOLDER not in samples.table:
            samples.table[FOLDER] = level.names
            continue
        labels = (
            f"level {classes.number} gives the labels" if classes else "a table gives the labels"
        )
        samples.notes.append(
            f"Folder level {level.number}, with {len(level.distinct):,} names, is not used for "
            f"classes, since {folders.objection(level) or labels}."
        )


def _narrowed(samples: Samples, settings: LabelSettings) -> Samples:
    table = samples.table.rename_axis("path").reset_index()
    table["label"] = narrowed(tidy_labels(table["label"], settings), settings)
    own = table.columns.difference(OWN_COLUMNS, sort=False).tolist()
    reasons = table["label"].isna().map({True: "the settings drop its label", False: ""})
    for name, values in settings.only.items():
        reasons[~_has_value(table[own], name, values)] = "labels.only leaves it out"
    if (dropped := reasons != "").any():
        samples.excluded += zip(table["path"][dropped], reasons[dropped], strict=True)
        table = table[~dropped].reset_index(drop=True)
    table.insert(0, "image_id", image_ids(table["path"].tolist()))
    samples.table = table
    samples.notes += notes_on_photo_kinds(table, own)
    return samples


def _has_value(table: pd.DataFrame, name: str, values: list[str]) -> pd.Series:
    if not (column := next((c for c in table if column_key(str(c)) == column_key(name)), None)):
        raise UserError(
            f"labels.only names '{name}', but the data's other columns are "
            f"{examples(table.columns, 20) or 'none'}."
        )
    present = {cell: label_key(cell) for cell in table[column].unique()}
    if unknown := [value for value in values if label_key(value) not in present.values()]:
        raise UserError(
            f"labels.only names {examples(unknown)}, but {column} has {examples(present, 20)}."
        )
    return table[column].map(present).isin(list(map(label_key, values)))


def _no_labels(candidates: list[ImageTable], tables: Tables, images: list[str]) -> UserError:
    if tables.problems:
        return UserError("\n".join(tables.problems))
    if candidates:
        return UserError(
            f"The label column of {candidates[0].name} was not found. Its columns are "
            f"{examples(candidates[0].rows.columns, 20)}.\nName it: --set labels.label_column=NAME"
        )
    lines = [
        f"No labels were found for images such as {examples(images, 1)}. Give a table that names "
        "them with --labels FILE, or sort them into one folder a class (at least two)."
    ]
    return UserError("\n".join([*lines, *notes_on_unused(tables.unused)]))
