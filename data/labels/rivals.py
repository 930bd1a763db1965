"""What speaks against taking the folders for classes: they may be clinics, months or batches."""

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.all_tables import Tables
from lesionforge.data.labels.columns import holds_classes, may_name_label, unexplained_columns
from lesionforge.data.labels.diagnoses import is_diagnosis
from lesionforge.data.labels.folders import FOLDER, Level
from lesionforge.data.labels.image_tables import ImageTable, file_name_columns, with_header
from lesionforge.data.labels.label_names import label_key
from lesionforge.data.settings import LabelSettings


def refuse_rivals_of_folders(level: Level, tables: Tables, settings: LabelSettings) -> None:
    folders = f"The label could be the folder, such as {examples(level.distinct)}, or"
    take_folders = f"--set labels.label_column={FOLDER}"
    for table in tables.tied:
        if not table.joined_by and (rivals := unexplained_columns(table, settings)):
            rivals.sort(key=lambda column: not holds_classes(table, column))
            raise UserError(
                f"{folders} {examples(rivals)} in {table.name}.\n"
                f"Choose: {take_folders} or --set 'labels.label_column={rivals[0]}'"
            )
    for name, cells in tables.unmatched.items():
        if rivals := _label_columns(name, cells, level, settings):
            raise UserError(
                f"{folders} {examples(rivals)} in {name}, though no column of it names images such "
                f"as '{level.names.index[0]}'.\nMend its file names, or choose the folders: "
                f"{take_folders}"
            )


def _label_columns(
    name: str, cells: pd.DataFrame, level: Level, settings: LabelSettings
) -> list[str]:
    """Of a table that may be about these images, and names other classes than the folders do."""
    if len(cells) < max(3, len(level.names) / 10):
        return []
    table, names_files = ImageTable(name, with_header(cells), ""), bool(file_name_columns(cells))
    folders = {"", *map(label_key, level.distinct)}
    return [
        column
        for column in unexplained_columns(table, settings)
        if holds_classes(table, column)
        and (names_files or may_name_label(column) or is_diagnosis(column))
        and not set(map(label_key, table.rows[column].unique())) <= folders
    ]
