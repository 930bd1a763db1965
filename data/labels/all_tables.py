"""Every table of a data set: tied to its images, or set aside with the reason."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.image_tables import AmbiguousTableError, ImageTable, as_image_table
from lesionforge.data.labels.joining import is_row_list, joined
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.labels.tables import read_cells
from lesionforge.data.settings import LabelSettings
from lesionforge.data.sources.files import DataFiles
from lesionforge.data.sources.pixel_tables import is_hmnist

_SURELY_TABLES = (".csv", ".tsv", ".tab", ".xlsx", ".xls", ".jsonl")
_MOST_IN_A_FOLDER = 50


@dataclass
class Tables:
    tied: list[ImageTable] = field(default_factory=list)
    """The user's own `--labels` comes first."""
    unmatched: dict[str, pd.DataFrame] = field(default_factory=dict)
    row_lists: dict[str, pd.DataFrame] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why any that may hold the labels could not be read."""
    unused: dict[str, str] = field(default_factory=dict)


def read_tables(
    files: DataFiles, images: Sequence[str], labels_file: Path | None, settings: LabelSettings
) -> Tables:
    tables, index = Tables(unused=dict(files.unread)), ImageIndex(images)
    for name, cells in _cells(files, labels_file, tables):
        is_given = labels_file is not None and not tables.tied and not tables.unmatched
        if is_row_list(name, cells) and cells[0][0].casefold().startswith(("ind", "idx", "row")):
            tables.row_lists[name] = cells
            continue
        try:
            table = as_image_table(name, cells, index, settings)
        except AmbiguousTableError:
            if is_given or not labels_file:
                raise
            tables.unused[name] = "several of its columns could name the images"
            continue
        if table:
            tables.tied.append(table)
        elif is_row_list(name, cells):
            tables.row_lists[name] = cells
        else:
            tables.unmatched[name] = cells
    direct = list(tables.tied)
    for name, cells in list(tables.unmatched.items()):
        is_given = labels_file is not None and name == labels_file.name
        if len(cells) > 1 and (table := joined(name, cells, direct, images)):
            tables.tied.insert(0 if is_given else len(tables.tied), table)
            del tables.unmatched[name]
        elif is_given:
            raise UserError(
                f"No column of {name} names the images, such as '{images[0]}'. Check --data, or "
                "set labels.image_column."
            )
    tables.unused |= dict.fromkeys(tables.unmatched, "no column of it names the images")
    return tables


def _cells(
    files: DataFiles, labels_file: Path | None, tables: Tables
) -> Iterator[tuple[str, pd.DataFrame]]:
    given = labels_file.read_bytes() if labels_file else None
    if labels_file and given is not None:
        if len(cells := read_cells(labels_file.name, given)) < 2:
            raise UserError(f"{labels_file.name} has no rows. Give the table with the labels.")
        yield labels_file.name, cells
    for name in _worth_reading(files.tables, tables):
        try:
            content = files.read(name)
            if content == given:
                continue
            if is_hmnist(content):
                tables.unused[name] = "it holds small copies of the images"
                continue
            cells = read_cells(name, content)
        except (UserError, OSError) as error:
            tables.unused[name] = "it cannot be read as a table"
            if name.lower().endswith(_SURELY_TABLES) or "LFS" in str(error):
                tables.problems.append(str(error))
            continue
        del content
        is_namesake = labels_file is not None and name == labels_file.name
        yield f"./{name}" if is_namesake else name, cells


def _worth_reading(names: Sequence[str], tables: Tables) -> Iterator[str]:
    by_kind = defaultdict(list)
    for name in names:
        by_kind[f"{PurePosixPath(name).parent}/*{PurePosixPath(name).suffix}"].append(name)
    for pattern, own in by_kind.items():
        if len(own) > _MOST_IN_A_FOLDER:
            tables.unused[pattern.removeprefix("./")] = "a file for each image is not read"
        else:
            yield from own


def notes_on_unused(unused: dict[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in unused.items():
        by_reason[reason].append(name)
    return [f"Not used, since {why}: {examples(names, 20)}." for why, names in by_reason.items()]
