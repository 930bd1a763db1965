"""What a label table's columns mean, recognised by their content and their names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.labels.tables import column_key
from lesionforge.data.settings import LabelSettings

IMAGE_NAMES = (
    *("image_id", "imageid", "image", "isic_id", "image_name", "img_id", "img", "filename"),
    *("file_name", "file", "path", "image_path", "filepath", "photo", "picture", "id"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "class_name", "category", "target", "dx", "diagnosis"),
    *("diagnostic", "diagnose", "diagnostico", "diagnosi", "benign_malignant", "malignant"),
)
_ID_ENDINGS = ("_id", "id", "", "_no", "_nr", "_number", "_code", "_name")
PATIENT_NAMES = (*(word + end for word in ("patient", "subject") for end in _ID_ENDINGS), "mrn")
LESION_NAMES = (
    *(f"lesion{end}" for end in _ID_ENDINGS[:-1]),
    "case_id",
    "group_id",
    "group",
    "parent",
)
SPLIT_NAMES = ("split",)
_KNOWN_NAMES = {*IMAGE_NAMES, *LABEL_NAMES, *PATIENT_NAMES, *LESION_NAMES, *SPLIT_NAMES}
_FACTS = {
    *("age", "sex", "gender", "site", "localization", "location", "date", "weight"),
    *("notes", "comment", "source", "method", "confirm", "by"),
}
_MALIGNANCY = {"0": "benign", "1": "malignant"}


@dataclass(frozen=True)
class Layout:
    """A published table, known by the columns that it has."""

    columns: tuple[str, ...]
    label: str
    values: dict[str, str] = field(default_factory=dict)


LAYOUTS = (
    Layout(("lesion_id", "image_id", "dx"), "dx"),  # HAM10000
    Layout(("image_name", "patient_id", "target"), "target", _MALIGNANCY),  # ISIC 2020
    Layout(("isic_id", "target"), "target", _MALIGNANCY),  # ISIC 2024, Kaggle
    Layout(("isic_id", "malignant"), "malignant", _MALIGNANCY),  # ISIC 2024
    Layout(("isic_id", "diagnosis_1"), "diagnosis_1"),  # ISIC Archive
    Layout(("img_id", "diagnostic"), "diagnostic"),  # PAD-UFES-20
)
# ISIC 2017 has a column for every class but one.
_REMAINDERS: dict[tuple[str, ...], str] = {("melanoma", "seborrheic_keratosis"): "nevus"}


@dataclass(frozen=True)
class ImageTable:
    name: str
    rows: pd.DataFrame
    image_column: str

    def find(self, names: Iterable[str]) -> str | None:
        """The first of `names` that is a column with something in it."""
        return next(filter(None, (self._filled.get(column_key(name)) for name in names)), None)

    @cached_property
    def _filled(self) -> dict[str, str]:
        filled = [column for column in self.rows if (self.rows[column] != "").any()]
        return {column_key(str(column)): str(column) for column in reversed(filled)}


@dataclass(frozen=True)
class Labels:
    values: pd.Series
    columns: list[str]
    guessed: bool = False
    """Nothing marks the column as the label, except that there is no other."""


def as_image_table(
    name: str, cells: pd.DataFrame, index: ImageIndex, settings: LabelSettings
) -> ImageTable | None:
    """Find the header and the column that names images. `None` if no column does."""
    position = _image_position(cells, index, settings.image_column)
    if position is None:
        return None
    first = next((i for i, cell in enumerate(cells[position]) if index.find(cell)), 0)
    above = cells.iloc[: min(first, 50)]
    shape = _shape(cells.iat[first, position])
    above = above[[_shape(cell) != shape for cell in above[position]]]
    known = above.map(lambda cell: column_key(cell) in _KNOWN_NAMES).any(axis=1)
    filled = (above != "").sum(axis=1)
    if above.empty or filled.max() < 2:
        names = [f"column {number + 1}" for number in cells]
        rows = cells.drop(above.index)
    else:
        header = (known * cells.shape[1] + filled).idxmax()
        names = _distinct(cells.loc[header])
        rows = cells.loc[header:]
        rows = rows[(rows != cells.loc[header]).any(axis=1)]  # also headers repeated further down
    return ImageTable(name, rows.set_axis(names, axis=1).reset_index(drop=True), names[position])


def find_labels(table: ImageTable, settings: LabelSettings) -> Labels | None:
    rows = table.rows
    if settings.label_column:
        column = table.find([settings.label_column])
        return Labels(_whole_numbers(rows[column]), [column]) if column else None
    for layout in LAYOUTS:
        if all(table.find([name]) for name in layout.columns):
            column = str(table.find([layout.label]))
            return Labels(_whole_numbers(rows[column]).replace(layout.values), [column])

    others = unexplained_columns(table, settings)
    named = [name for name in others if _may_name_label(name) and table.find([name])]
    one_hot = _from_one_hot(table, others)
    if one_hot and set(named) <= set(one_hot.columns):
        return one_hot
    if len(named) > 1:
        raise UserError(
            f"In {table.name}, {' and '.join(map(repr, named))} could each be the label. "
            f"Choose one: --set 'labels.label_column={named[0]}'"
        )
    if len(named or others) != 1:
        return None
    column = (named or others)[0]
    values = _whole_numbers(rows[column])
    if column.startswith("column ") and rows[table.image_column].str.startswith("ISIC_").all():
        values = values.replace(_MALIGNANCY)  # ISIC 2016
    return Labels(values, [column], guessed=not named and not column.startswith("column "))


def unexplained_columns(table: ImageTable, settings: LabelSettings) -> list[str]:
    """The columns that are not known to be something other than a label."""
    taken = {*IMAGE_NAMES, *PATIENT_NAMES, *LESION_NAMES, *SPLIT_NAMES}
    taken |= {column_key(table.image_column), column_key(settings.group_column)}
    keys = {str(name): column_key(str(name)) for name in table.rows}
    return [n for n, key in keys.items() if key not in taken and not _FACTS & set(key.split("_"))]


def _may_name_label(name: str) -> bool:
    key = column_key(name)
    words = set(key.split("_"))
    return key in LABEL_NAMES or bool(words & {"label", "diagnosis"} and "type" not in words)


def _from_one_hot(table: ImageTable, names: list[str]) -> Labels | None:
    flags = {name: _whole_numbers(table.rows[name]).str.lower() for name in names}
    truth = {"0": False, "false": False, "1": True, "true": True, "": False}
    marks = pd.DataFrame({n: v.map(truth) for n, v in flags.items() if v.isin(list(truth)).all()})
    if marks.shape[1] < 2:
        return None
    remainder = _REMAINDERS.get(tuple(sorted(map(column_key, marks.columns))), "")
    count = marks.sum(axis=1)
    if not remainder and (count == 1).mean() < 0.9:
        return None  # yes-or-no facts, not classes
    if (count > 1).any():
        raise UserError(
            f"In {table.name}, more than one class is marked for "
            f"{examples(table.rows[table.image_column][count > 1])}. Mark one for each image."
        )
    values = marks.idxmax(axis=1).astype(str).str.lower().where(count == 1, remainder)
    return Labels(values, list(marks.columns))


def _image_position(cells: pd.DataFrame, index: ImageIndex, wanted: str) -> int | None:
    top = cells.head(50).map(column_key)
    if wanted:
        hits = (top == column_key(wanted)).any()
        return int(hits.argmax()) if hits.any() else None
    probe = cells.iloc[:: max(1, len(cells) // 5000)]
    matches = [len({p for cell in set(probe[c]) for p in index.find(cell)[:1]}) for c in cells]
    if max(matches, default=0) == 0:  # a small part of a large set can slip through the probe
        named = cells.loc[:, top.isin(IMAGE_NAMES).any() | (cells.columns == 0)]
        return next((int(c) for c in named if any(map(index.find, named[c]))), None)
    # Row numbers and patient numbers match numbered files too, so a fitting name comes first.
    for name in IMAGE_NAMES:
        for position, count in enumerate(matches):
            if count >= max(matches) / 2 and (top[position] == name).any():
                return position
    best = [position for position, count in enumerate(matches) if count >= 0.8 * max(matches)]
    if len({tuple(tuple(index.find(cell)) for cell in probe[c]) for c in best}) > 1:
        raise UserError(
            f"The columns {examples(cells.iloc[0, best])} could each name the images. "
            "Choose one with --set labels.image_column=NAME."
        )
    return best[0]


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _whole_numbers(values: pd.Series) -> pd.Series:
    return values.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def _distinct(header: pd.Series) -> list[str]:
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = cell or f"column {number}"
        names.append(f"{name} {number}" if name in names else name)
    return names
