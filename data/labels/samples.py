"""One row for each labelled image, joined from the tables that name it."""

import hashlib
from dataclasses import dataclass, field

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.columns import (
    Labels,
)
from lesionforge.data.labels.image_tables import ImageTable
from lesionforge.data.labels.label_names import label_key
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.pixels.formats import is_usual
from lesionforge.data.sources.files import DataFiles

OWN_COLUMNS = ["image_id", "path", "label", "group", "split", "fold"]
OWN_COLUMNS += ["patient", "lesion", "row", "digest"]
TWIN = "a file of its name in a more usual format is used"
_MAX_MISSING_SHARE = 0.2


@dataclass
class Samples:
    table: pd.DataFrame
    """image_id, path, label, patient, lesion and split, then the user's own columns."""
    excluded: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    split_source: str = "The given split"
    """Where `split` was read, for a message about it."""


def from_folders(names: pd.Series) -> Samples:
    """`names` is each path's class folder, or empty."""
    usual = {path.rpartition(".")[0] for path in names.index if is_usual(path)}
    is_twin = [not is_usual(path) and path.rpartition(".")[0] in usual for path in names.index]
    excluded = [(path, TWIN) for path in names.index[is_twin]]
    names = names.drop(names.index[is_twin])
    excluded += [(path, "not inside a class folder") for path in names.index[names == ""]]
    return Samples(
        names[names != ""].to_frame("label"), excluded, ["Labels: the names of the folders."]
    )


def from_tables(
    files: DataFiles, images: list[str], labelled: list[tuple[ImageTable, Labels]]
) -> Samples:
    samples = Samples(pd.DataFrame())
    named: set[str] = set()
    parts, missing = [], []
    for table, labels in labelled:
        cells = table.rows[table.image_column]
        for row, found in enumerate(table.files):
            named.update(found)
            if len(found) > 1:
                _require_one_picture(files, cells[row], found)
        part = pd.DataFrame({"path": table.paths, "label": labels.values, "table": table.name})
        # A row with neither a file nor a label is a note under the table.
        missing += cells[(part["path"] == "") & (cells != "") & (part["label"] != "")].tolist()
        parts.append(part[part["path"] != ""])
        through = f", by {table.joined_by}" if table.joined_by else ""
        samples.notes.append(f"Labels: {', '.join(labels.columns)} in {table.name}{through}.")
    rows = pd.concat(parts)
    others = [path for path in images if path not in named]
    labelled_names = ImageIndex(named if others else ())
    twins = {path for path in others if not is_usual(path) and labelled_names.find(path)}
    unnamed = [path for path in others if path not in twins]
    _check_missing(list(dict.fromkeys(missing)), unnamed, rows["path"].nunique())
    samples.excluded += [(cell, "a row without an image") for cell in dict.fromkeys(missing)]
    samples.excluded += [(path, "an image without a row") for path in unnamed]
    samples.excluded += [(path, TWIN) for path in sorted(twins)]

    blank = set(rows["path"][rows["label"] == ""].tolist())
    if blank:
        blank -= set(rows["path"][rows["label"] != ""].tolist())
    samples.excluded += [(path, "its row has no label") for path in sorted(blank)]
    rows = rows[rows["label"] != ""]
    keys = rows["label"].map({label: label_key(label) for label in rows["label"].unique()})
    rows = rows[~rows.assign(label=keys).duplicated(["path", "label"])]
    clash = rows[rows.duplicated("path", keep=False)]
    if clash["table"].nunique() > 1:
        raise UserError(
            f"{examples(clash['table'].unique())} label the same images differently, such as "
            f"{examples(clash['path'].unique(), 1)}. Choose one with --labels FILE."
        )
    samples.excluded += [(path, "its rows give two labels") for path in clash["path"].unique()]
    samples.table = rows.drop_duplicates("path", keep=False).set_index("path")[["label"]]
    return samples


def _require_one_picture(files: DataFiles, cell: str, paths: list[str]) -> None:
    if len({hashlib.sha256(files.read(path)).digest() for path in paths}) > 1:
        raise UserError(
            f"The table's '{cell}' could be any of {examples(paths)}, which differ. "
            "Put the folder and extension in the table, or move the other files away."
        )


def _check_missing(rows: list[str], images: list[str], matched: int) -> None:
    if len(rows) > max(2, _MAX_MISSING_SHARE * (matched + len(rows))):
        cause = (
            f"The table may spell them differently from files such as {examples(images, 2)}."
            if len(images) >= len(rows) / 2
            else "Few images are left over, so the download is probably incomplete."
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
