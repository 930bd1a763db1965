"""One row for each labelled image, joined from the tables that name it."""

import hashlib
from dataclasses import dataclass, field

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.columns import (
    LESION_NAMES,
    PATIENT_NAMES,
    SPLIT_NAMES,
    ImageTable,
    Labels,
)
from lesionforge.data.labels.folders import split_folder
from lesionforge.data.labels.label_names import label_key
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.settings import LabelSettings
from lesionforge.data.sources.files import DataFiles

OWN_COLUMNS = ["image_id", "path", "label", "group", "split", "fold"]
OWN_COLUMNS += ["patient", "lesion", "row", "digest"]
_MAX_MISSING_SHARE = 0.2


@dataclass
class Samples:
    table: pd.DataFrame
    """image_id, path, label, patient, lesion and split, then the user's own columns."""
    excluded: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def from_tables(
    files: DataFiles, index: ImageIndex, labelled: list[tuple[ImageTable, Labels]]
) -> Samples:
    samples = Samples(pd.DataFrame())
    named: set[str] = set()
    parts, missing = [], []
    for table, labels in labelled:
        cells = table.rows[table.image_column]
        found = [index.find(cell) for cell in cells]
        paths = [_one_file(files, cell, match) for cell, match in zip(cells, found, strict=True)]
        named.update(*found)
        missing += [cell for cell, path in zip(cells, paths, strict=True) if cell and not path]
        part = pd.DataFrame({"path": paths, "label": labels.values, "table": table.name})
        parts.append(part[part["path"] != ""])
        samples.notes.append(f"Labels: {', '.join(labels.columns)} in {table.name}.")
    rows = pd.concat(parts)
    unnamed = [path for path in files.images if path not in named]
    _check_missing(list(dict.fromkeys(missing)), unnamed, rows["path"].nunique())
    samples.excluded += [(cell, "a row without an image") for cell in dict.fromkeys(missing)]
    samples.excluded += [(path, "an image without a row") for path in unnamed]

    blank = set(rows["path"]) - set(rows["path"][rows["label"] != ""])
    samples.excluded += [(path, "its row has no label") for path in sorted(blank)]
    rows = rows[rows["label"] != ""]
    rows = rows[~rows.assign(label=rows["label"].map(label_key)).duplicated(["path", "label"])]
    clash = rows[rows.duplicated("path", keep=False)]
    if clash["table"].nunique() > 1:
        raise UserError(
            f"{examples(clash['table'].unique())} label the same images differently, such as "
            f"{examples(clash['path'].unique(), 1)}. Choose one with --labels FILE."
        )
    samples.excluded += [(path, "its rows give two labels") for path in clash["path"].unique()]
    samples.table = rows.drop_duplicates("path", keep=False).set_index("path")[["label"]]
    return samples


def _one_file(files: DataFiles, cell: str, paths: list[str]) -> str:
    if len(paths) > 1 and len({hashlib.sha256(files.read(path)).digest() for path in paths}) > 1:
        raise UserError(
            f"The table's '{cell}' could be any of {examples(paths)}, which differ. "
            "Put the folder and extension in the table, or move the other files away."
        )
    return paths[0] if paths else ""


def _check_missing(rows: list[str], images: list[str], matched: int) -> None:
    if len(rows) > max(2, _MAX_MISSING_SHARE * (matched + len(rows))):
        cause = (
            f"The table may spell them differently from files such as {examples(images, 2)}."
            if images
            else "A part of the download is probably missing."
        )
        raise UserError(
            f"{len(rows):,} of {matched + len(rows):,} rows have no image: {examples(rows)}. "
            f"{cause}\nAdd the images, or take their rows out of the table."
        )
    if len(images) > matched:
        raise UserError(
            f"{len(images):,} images have no row, and only {matched:,} have one: "
            f"{examples(images)}.\nThe table is probably cut short, or for other data. "
            "Give the whole table with --labels, or give --data the labelled images alone."
        )


def add_columns(
    samples: Samples,
    tables: list[ImageTable],
    index: ImageIndex,
    label_columns: set[str],
    settings: LabelSettings,
) -> None:
    """Groups, a given split and the user's own columns, from every table that names the images."""
    result = samples.table.assign(patient="", lesion="", split="")
    names = {"patient": PATIENT_NAMES, "lesion": LESION_NAMES, "split": SPLIT_NAMES}
    if settings.group_column:
        names = {"patient": (settings.group_column,), "split": SPLIT_NAMES}
    grouped_by = []
    for table in tables:
        paths = [(index.find(cell) or [""])[0] for cell in table.rows[table.image_column]]
        rows = table.rows.set_axis(paths)
        rows = rows[~rows.index.duplicated()].reindex(result.index, fill_value="")
        roles = {role: column for role in names if (column := table.find(names[role]))}
        grouped_by += [column for role, column in roles.items() if role != "split"]
        own = rows.columns.difference([table.image_column, *label_columns], sort=False)
        targets = roles | {f"{c}_given" if c in OWN_COLUMNS else c: c for c in own}
        for target, column in targets.items():
            earlier = result.get(target, rows[column])
            result[target] = earlier.where(earlier != "", rows[column])
    if settings.group_column and not grouped_by:
        raise UserError(
            f"No table has the column '{settings.group_column}' of labels.group_column."
        )
    if grouped_by:
        samples.notes.append(f"Groups: {', then '.join(dict.fromkeys(grouped_by))}.")
    from_folders = [split_folder(path) for path in result.index]
    samples.table = result.assign(split=result["split"].where(result["split"] != "", from_folders))
