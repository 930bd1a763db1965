"""A table that says which lesion or patient each new photo shows, and what else is known of it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.image_tables import as_image_table
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.labels.tables import read_cells
from lesionforge.data.settings import LabelSettings


def rows_of_photos(
    path: Path, photos: Sequence[str], by: str | None, wanted: Sequence[str]
) -> pd.DataFrame:
    """For each photo, its cell of `by` and of each `wanted` column. Those may be absent."""
    paths = [Path(photo).as_posix() for photo in photos]
    cells = read_cells(path.name, path.read_bytes())
    if not (table := as_image_table(path.name, cells, ImageIndex(paths), LabelSettings())):
        raise UserError(f"No column of {path.name} names the images, such as '{photos[0]}'.")
    columns = {
        name: found for name in [by or "", *wanted] if name and (found := table.find([name]))
    }
    if (by and by not in columns) or not columns:
        raise UserError(
            f"{path.name} has no column {examples([by] if by else wanted)}. "
            f"It has {examples(table.rows.columns, 20)}."
        )
    if unclear := [found for found in table.files if len(found) > 1]:
        raise UserError(
            f"A row of {path.name} could be any of {examples(unclear[0])}. Add the folder."
        )
    rows = pd.DataFrame({name: table.rows[found] for name, found in columns.items()})
    rows = rows.set_axis(table.paths).reset_index(names="").drop_duplicates().set_index("")
    rows = rows.drop("", errors="ignore")
    if (twice := rows.index.duplicated()).any():
        raise UserError(f"{path.name} has different rows for {examples(rows.index[twice])}.")
    if by and (missing := [photo for photo in paths if photo not in rows.index]):
        raise UserError(
            f"{path.name} has no row for {examples(missing)}. Add it, or leave the photo out."
        )
    return rows.reindex(paths, fill_value="").reset_index(drop=True)
