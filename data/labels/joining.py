"""Tables that reach the images another way: through a lesion's id, or as lists of row numbers."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.column_names import LESION_NAMES, PATIENT_NAMES
from lesionforge.data.labels.columns import whole_numbers
from lesionforge.data.labels.image_tables import ImageTable, with_header
from lesionforge.data.labels.parts import part_in_path

_IMAGE = "image file"


def joined(
    name: str, cells: pd.DataFrame, tables: Sequence[ImageTable], images: Sequence[str]
) -> ImageTable | None:
    """A table with one row for each lesion or patient, as one with a row for each image."""
    own = ImageTable(name, with_header(cells), "")
    for key in own.find_all([*LESION_NAMES, *PATIENT_NAMES]):
        rows = own.rows[own.rows[key] != ""].drop_duplicates()
        rows = rows.set_axis(_spelt_alike(rows[key]))
        for of_image in _keys_of_images(key, tables, images) if rows.index.is_unique else ():
            known = of_image[of_image.isin(rows.index)]
            if len(known) and 2 * known.nunique() >= min(len(rows), of_image.nunique()):
                each = rows.loc[known].assign(**{_IMAGE: known.index}).reset_index(drop=True)
                return ImageTable(name, each, _IMAGE, [[path] for path in known.index], key)
    return None


def _keys_of_images(
    key: str, tables: Sequence[ImageTable], images: Sequence[str]
) -> Iterator[pd.Series]:
    """By path: from the same column of the other tables, or else from the images' folders."""
    parts = [t.rows[column].set_axis(t.paths) for t in tables if (column := t.find([key]))]
    if parts:
        yield _spelt_alike(pd.concat(parts).drop("", errors="ignore"))
    folders = pd.Series(images, images).str.split("/").str[-2].dropna().astype(str)
    yield _spelt_alike(folders[~folders.str.isdecimal()])  # a number could be a class's


def _spelt_alike(ids: pd.Series) -> pd.Series:
    return whole_numbers(ids.str.casefold()).str.replace(r"^0+(\d+)$", r"\1", regex=True)


def is_row_list(name: str, cells: pd.DataFrame) -> bool:
    """Whether it is named for a part of the split, and holds only numbers."""
    if cells.shape[1] != 1 or len(cells) < 2 or not part_in_path(name):
        return False
    return bool(cells[0][1:].str.isdecimal().all())


def parts_from_row_lists(lists: Mapping[str, pd.DataFrame], table: ImageTable) -> pd.Series:
    """The part of each of the table's rows. The lists must name each row once, from 0 or from 1."""
    parts = pd.concat(
        pd.Series(part_in_path(name), cells[0][cells[0].str.isdecimal()].map(int))
        for name, cells in lists.items()
    ).sort_index()
    case = table.case if table.case is not None else pd.Series(range(1, len(table.rows) + 1))
    first = parts.index[0]
    if first not in (0, 1) or parts.index.tolist() != list(range(first, first + case.max())):
        raise UserError(
            f"{examples(lists)} seem to give a split, but do not number each row of {table.name} "
            "once. Move them away, and give a table of image_id,split with --split-file."
        )
    return pd.Series(parts.to_numpy()[case - 1])
