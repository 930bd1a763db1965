"""Tables as people save them, and as spreadsheets open them safely."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.labels.delimited import as_lines, read_delimited
from lesionforge.data.limits import MAX_ROWS
from lesionforge.data.writing import replacing

_PADDING = " \t\r\n\0\u00a0\u200b\u3000\ufeff"
_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[+-]?\d+(?:\.\d+)?$"


def read_cells(name: str, content: bytes) -> pd.DataFrame:
    """Every cell as trimmed text, without empty rows and columns. No row is a header yet."""
    if content.startswith(b"version https://git-lfs"):
        raise UserError(f"{name} is a Git LFS pointer, not the table. Run `git lfs pull` first.")
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{name} is an old or locked Excel file. Save it as xlsx or CSV.")
    if content.count(b"\n") > MAX_ROWS:
        raise UserError(f"{name} has more than {MAX_ROWS:,} rows, which is the limit.")
    try:
        parts = [_trimmed(part) for part in _parts(name, content)]
    except (
        csv.Error,
        ValueError,
        RecursionError,
        KeyError,
        OSError,
        zipfile.BadZipFile,
    ) as error:
        raise UserError(
            f"{name} cannot be read as a table ({error}). Save it as CSV UTF-8."
        ) from error
    cells = pd.concat(parts or [pd.DataFrame()], ignore_index=True).sort_index(axis=1)
    for column in cells:
        if cells[column].hasnans:  # it was empty in some parts
            cells[column] = cells[column].fillna("")
    return cells.set_axis(range(cells.shape[1]), axis=1)


def _parts(name: str, content: bytes) -> Iterable[pd.DataFrame]:
    if content.startswith(b"PK\3\4"):
        return [_read_workbook(content)]
    if content.startswith(b"PAR1"):
        return [_under_its_header(pd.read_parquet(io.BytesIO(content)))]
    if name.lower().endswith((".jsonl", ".json")):
        text = as_lines(content)
        is_lines = name.lower().endswith(".jsonl")
        rows = [json.loads(line) for line in text if line.strip()] if is_lines else json.load(text)
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise ValueError("it is not a list of rows")
        return [_under_its_header(pd.DataFrame(rows, dtype=object))]
    return read_delimited(content)


def _under_its_header(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame([list(table.columns), *table.to_numpy(object)])


def _trimmed(cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells.astype(str).fillna("").apply(lambda column: column.str.strip(_PADDING))
    filled = cells != ""
    rows, cells = filled.any(axis=1), cells.loc[:, filled.any(axis=0)]
    return cells if rows.all() else cells[rows]


def read_named_columns(
    path: Path, columns: Collection[str], optional: Collection[str] = ()
) -> pd.DataFrame:
    """A table whose header, wherever it stands, must hold `columns`.

    An `optional` column that it lacks is empty.
    """
    cells = read_cells(path.name, path.read_bytes())
    for position, row in enumerate(cells.head(50).itertuples(index=False)):
        names = [column_key(cell) for cell in row]
        if all(names.count(column) == 1 for column in columns):
            present = [*columns, *(name for name in optional if names.count(name) == 1)]
            table = cells.iloc[position + 1 :].set_axis(names, axis=1)[present]
            table = _unescape(table[(table != table.columns).any(axis=1)])
            return table.reindex(columns=[*columns, *optional], fill_value="")
    raise UserError(f"{path} needs a header with the columns {','.join(columns)}, once each.")


def column_key(name: str) -> str:
    """`Image ID` and `image_id` are one name."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[\W_]+", "_", plain or name).strip("_").casefold()


def write_for_users(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    escaped = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = _escape(table[name].fillna("").astype(str))
    escaped.columns = pd.Index(_escape(table.columns.to_series().astype(str)))
    with replacing(path) as unfinished:
        escaped.to_csv(unfinished, index=False, float_format="%.6g", lineterminator="\n")


def _escape(text: pd.Series) -> pd.Series:
    return text.mask(text.str.match(_FORMULA) & ~text.str.match(_NUMBER), "'" + text)


def _unescape(table: pd.DataFrame) -> pd.DataFrame:
    return table.apply(lambda text: text.mask(text.str.match("'" + _FORMULA), text.str[1:]))


def _read_workbook(content: bytes) -> pd.DataFrame:
    options = {"header": None, "dtype": str, "keep_default_na": False}
    sheets = pd.read_excel(io.BytesIO(content), sheet_name=None, engine="openpyxl", **options)
    return pd.concat(sheets.values(), ignore_index=True)
