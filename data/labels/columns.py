"""Which columns of a table could hold the label, by their content and their names."""

from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.column_names import FACT_WORDS, KNOWN_NAMES, LABEL_NAMES
from lesionforge.data.labels.diagnoses import is_diagnosis
from lesionforge.data.labels.image_tables import ImageTable
from lesionforge.data.labels.layouts import LAYOUTS, MALIGNANCY, REMAINDERS
from lesionforge.data.labels.parts import part_of_word
from lesionforge.data.labels.tables import column_key
from lesionforge.data.settings import SPLITS, LabelSettings

MOSTLY_FILLED = 0.5
_MARKS = {"0": False, "false": False, "": False, "1": True, "true": True, "x": True}


@dataclass(frozen=True)
class Labels:
    """One reading of a table."""

    values: pd.Series
    columns: list[str]
    guessed: bool = False
    """Nothing marks the column as the label, except that there is no other."""


def find_labels(table: ImageTable, settings: LabelSettings) -> Labels | None:
    """Refuses a table that has two readings, of which neither is contradicted."""
    if settings.label_column:
        column = table.find([settings.label_column])
        return Labels(whole_numbers(table.rows[column]), [column]) if column else None
    if published := _as_published(table):
        return published
    others = unexplained_columns(table, settings)
    named = [name for name in others if may_name_label(name) and table.find([name])]
    full = [name for name in named if table.filled_share(name) >= MOSTLY_FILLED]
    one_hot = _from_one_hot(table, others)
    if one_hot and set(full) <= set(one_hot.columns):
        return one_hot
    if named and not full:  # a table that is partly labelled, unless a fuller column could be it
        full = [*named, *(name for name in others if holds_classes(table, name))]
    if len(full) > 1:
        shown = [f"{name!r} ({table.filled_share(name):.0%} filled)" for name in full]
        plain = all(table.filled_share(name) == 1 for name in full)
        raise UserError(
            f"In {table.name}, {' and '.join(map(repr, full) if plain else shown)} could each be "
            f"the label. Choose one: --set 'labels.label_column={full[0]}'"
        )
    if len(full or others) != 1:
        return None
    column = (full or others)[0]
    values, is_nameless = whole_numbers(table.rows[column]), column.startswith("column ")
    if is_nameless and table.rows[table.image_column].str.startswith("ISIC_").all():
        values = values.replace(MALIGNANCY)  # ISIC 2016
    return Labels(values, [column], guessed=not full and not is_nameless)


def unexplained_columns(table: ImageTable, settings: LabelSettings) -> list[str]:
    """The columns that are not known to be something other than a label."""
    taken = KNOWN_NAMES - set(LABEL_NAMES)
    taken |= {column_key(table.image_column), column_key(settings.group_column)}
    taken |= {column_key(split_column(table) or "")}
    keys = {str(name): column_key(str(name)) for name in table.rows}
    return [
        n for n, key in keys.items() if key not in taken and not FACT_WORDS & set(key.split("_"))
    ]


def split_column(table: ImageTable) -> str | None:
    """One that is called so, else one that holds nothing but the names of two or three parts."""
    if named := table.find(["split"]):
        return named
    for name in map(str, table.rows):
        first = table.rows[name].head(20)
        if first.map(part_of_word).isin([*SPLITS, ""]).all():
            parts = {part_of_word(word) for word in table.rows[name].unique()} - {""}
            if len(parts) > 1 and parts <= set(SPLITS):
                return name
    return None


def may_name_label(name: str) -> bool:
    key = column_key(name)
    words = set(key.split("_"))
    return key in LABEL_NAMES or bool(words & {"label", "diagnosis"} and "type" not in words)


def holds_classes(table: ImageTable, column: str) -> bool:
    """Whether it is mostly filled, with a few values that repeat."""
    count = table.rows[column].nunique()
    return table.filled_share(column) >= MOSTLY_FILLED and 1 < count <= len(table.rows) / 2


def whole_numbers(values: pd.Series) -> pd.Series:
    return values.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def _as_published(table: ImageTable) -> Labels | None:
    for layout in LAYOUTS:
        if len(found := table.find_all(layout.columns)) == len(layout.columns):
            cells = whole_numbers(table.rows[found[-1]])
            return Labels(cells.map({c: layout.meaning(c) for c in cells.unique()}), found[-1:])
    return None


def _from_one_hot(table: ImageTable, names: list[str]) -> Labels | None:
    def as_marks(cells: pd.Series) -> pd.Series:
        return whole_numbers(cells).str.lower().map(_MARKS)

    likely = [name for name in names if as_marks(table.rows[name].head(20)).notna().all()]
    marks = (
        pd.DataFrame({name: as_marks(table.rows[name]) for name in likely})
        .dropna(axis=1)
        .astype(bool)
    )
    remainder = REMAINDERS.get(tuple(sorted(map(column_key, marks.columns))), "")
    if not remainder:
        marks = marks[_class_columns(marks)]
    if marks.shape[1] < 2:
        return None
    count = marks.sum(axis=1)
    if (count > 1).any():
        raise UserError(
            f"In {table.name}, more than one class is marked for "
            f"{examples(table.rows[table.image_column][count > 1])}. Mark one for each image."
        )
    values = marks.idxmax(axis=1).astype(str).str.lower().where(count == 1, remainder)
    return Labels(values, list(marks.columns))


def _class_columns(marks: pd.DataFrame) -> list[str]:
    """Those of which a row has exactly one. The rest are yes-or-no facts, such as colours."""

    def exclusive(columns: list[str]) -> bool:
        return bool((marks[columns].sum(axis=1) == 1).mean() >= 0.9)

    names = list(marks.columns)
    if exclusive(names):
        return names
    diagnoses = [place for place, name in enumerate(names) if is_diagnosis(name)]
    spans = [names[first : last + 1] for first, last in combinations(diagnoses, 2)]
    return max(filter(exclusive, spans), key=len, default=[])
