"""A table whose rows are tied to image files: its header, and the columns that name them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.column_names import IMAGE_NAMES, KNOWN_NAMES
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.labels.parts import part_in_path
from lesionforge.data.labels.tables import column_key
from lesionforge.data.pixels.formats import IMAGE_SUFFIXES
from lesionforge.data.settings import LabelSettings

_PROBED_ROWS, _TITLE_ROWS = 500, 50
_FILE_NAME = f"(?i)(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?:$|[?&])"
_ENDINGS = tuple(suffix.replace(".", "_") for suffix in IMAGE_SUFFIXES)  # as `column_key` has them


@dataclass(frozen=True)
class ImageTable:
    name: str
    rows: pd.DataFrame
    image_column: str
    files: list[list[str]] = field(default_factory=list)
    """For each row, the files that it could mean."""
    joined_by: str = ""
    """For a table of lesions or patients, the column through which its rows reach the images."""
    case: pd.Series | None = None
    """Where a row named several photos, the number of that row."""

    def find(self, names: Iterable[str]) -> str | None:
        """The first of `names` that is a column with something in it."""
        return next(iter(self.find_all(names)), None)

    def find_all(self, names: Iterable[str]) -> list[str]:
        return list(filter(None, (self._by_key.get(column_key(name)) for name in names)))

    def filled_share(self, column: str) -> float:
        return float((self.rows[column] != "").mean())

    @cached_property
    def paths(self) -> list[str]:
        """Each row's file. Empty for a row without one."""
        return [found[0] if found else "" for found in self.files]

    @cached_property
    def _by_key(self) -> dict[str, str]:
        filled = [str(column) for column in self.rows if self.filled_share(str(column))]
        return {column_key(column): column for column in reversed(filled)}


def as_image_table(
    name: str, cells: pd.DataFrame, index: ImageIndex, settings: LabelSettings
) -> ImageTable | None:
    """`None` if no column names the images."""
    if not (positions := _image_positions(name, cells, index, settings.image_column)):
        return None
    column = cells[positions[0]]
    first = next((row for row, cell in enumerate(column) if index.find(cell)), 0)
    above = column.head(min(first, _TITLE_ROWS))
    rows = with_header(cells, above.index[above.map(_shape) != _shape(column[first])])
    names, case = [str(rows.columns[position]) for position in positions], None
    if len(names) > 1:
        rows, case = _one_photo_a_row(rows, names)
    return ImageTable(name, rows, names[0], _files_of(name, rows[names[0]], index), case=case)


def with_header(
    cells: pd.DataFrame, candidates: Iterable[int] = range(_TITLE_ROWS)
) -> pd.DataFrame:
    """The rows under the likeliest header among `candidates`. Without one, columns get numbers."""
    above = cells.loc[[row for row in candidates if row < len(cells)]]
    known = above.map(lambda cell: column_key(cell) in KNOWN_NAMES).any(axis=1)
    filled = (above != "").sum(axis=1)
    if above.empty or (filled.max() < 2 and cells.shape[1] > 1):
        names, rows = [f"column {number + 1}" for number in cells], cells.drop(above.index)
    else:
        header = (known * cells.shape[1] + filled).idxmax()
        names, rows = _distinct(cells.loc[header]), cells.loc[header + 1 :]
        alike = rows[rows[0] == cells.at[header, 0]]  # the header may be repeated further down
        if len(repeated := alike.index[(alike == cells.loc[header]).all(axis=1)]):
            rows = rows.drop(repeated)
    return rows.set_axis(names, axis=1).reset_index(drop=True)


def file_name_columns(cells: pd.DataFrame) -> list[int]:
    """The positions of the columns whose cells mostly end as image files do."""
    probe = _probe(cells)
    shares = [probe[c][probe[c] != ""].str.contains(_FILE_NAME).mean() for c in probe]
    return [position for position, share in enumerate(shares) if share >= 0.5]


def _image_positions(name: str, cells: pd.DataFrame, index: ImageIndex, wanted: str) -> list[int]:
    top, probe = cells.head(_TITLE_ROWS).map(column_key), _probe(cells)
    if wanted:
        whole = (top == column_key(wanted)).any()
        hits = [whole] if whole.any() else [(top == column_key(n)).any() for n in wanted.split(",")]
        return [int(hit.argmax()) for hit in hits if hit.any()]
    found = {
        int(c): {path for cell in set(probe[c]) for path in index.find(cell)[:1]} for c in cells
    }
    # Row numbers and task numbers match numbered files too, by chance. File names do not.
    if file_names := file_name_columns(cells):
        found = {
            c: paths for c, paths in found.items() if c in file_names or not _is_numbers(probe[c])
        }
    most = max(map(len, found.values()), default=0)
    if most == 0:  # a small part of a large set can slip through the probe
        named = [c for c in found if top[c].isin(IMAGE_NAMES).any() or c == 0]
        return next(([c] for c in named if any(map(index.find, cells[c]))), [])
    if len(views := _numbered_views(top, [c for c in file_names if found[c]])) > 1:
        return views
    for usual in IMAGE_NAMES:
        for position, paths in found.items():
            if len(paths) >= most / 2 and (top[position] == usual).any():
                return [position]
    best = [position for position, paths in found.items() if len(paths) >= 0.8 * most]
    if len({tuple(tuple(index.find(cell)) for cell in probe[c]) for c in best}) > 1:
        columns = cells.iloc[0, best].tolist()
        raise AmbiguousTableError(
            f"In {name}, the columns {examples(columns)} could each name the images, as where a "
            "lesion has a clinical and a dermoscopic photo.\nChoose one, as in --set "
            f"'labels.image_column={columns[-1]}', or all: "
            f"--set 'labels.image_column={','.join(columns)}'"
        )
    return best[:1]


class AmbiguousTableError(UserError):
    """It names the images, so it must not be passed over."""


def _numbered_views(top: pd.DataFrame, positions: list[int]) -> list[int]:
    """Columns such as `image_1_path` and `image_2_path` each hold a photo of the row's case."""
    headers = [top[position].iloc[0] for position in positions]
    is_series = len(set(map(_shape, headers))) == 1 and len(set(headers)) == len(headers)
    return (
        positions if is_series and not any(header.endswith(_ENDINGS) for header in headers) else []
    )


def _one_photo_a_row(rows: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    others = rows.drop(columns=columns)
    parts = [others.assign(**{columns[0]: rows[column]})[rows[column] != ""] for column in columns]
    photos = pd.concat(parts).sort_index(kind="stable")
    return photos.reset_index(drop=True), pd.Series(photos.index + 1)


def _files_of(table: str, cells: pd.Series, index: ImageIndex) -> list[list[str]]:
    """A table that lies among images, or is named for a part of the split, means those."""
    files = [index.find(cell) for cell in cells.tolist()]
    folder, part = table.rpartition("/")[0] + "/", part_in_path(table)
    if folder != "/":
        own = [[path for path in found if path.startswith(folder)] for found in files]
        if 2 * sum(map(bool, own)) > sum(map(bool, files)):
            files = own
    for row, found in enumerate(files if part else ()):
        if len(found) > 1:
            files[row] = [p for p in found if part_in_path(p.rpartition("/")[0]) == part] or found
    return files


def _probe(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.iloc[:: max(1, len(cells) // _PROBED_ROWS)]


def _is_numbers(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(r"\d+(?:[.,]0+)?").mean() > 0.5)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _distinct(header: pd.Series) -> list[str]:
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = cell or f"column {number}"
        names.append(f"{name} {number}" if name in names else name)
    return names
