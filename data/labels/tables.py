"""Tables as people save them, and as spreadsheets open them safely."""

import csv
import io
import itertools
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import charset_normalizer
import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.limits import MAX_ROWS
from lesionforge.data.writing import replacing

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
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
        cells = _read_workbook(content) if content.startswith(b"PK\3\4") else _read_text(content)
    except (csv.Error, ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{name} cannot be read as a table ({error}). Save it as CSV UTF-8."
        ) from error
    cells = cells.fillna("").astype(str).apply(lambda column: column.str.strip(_PADDING))
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    return cells.set_axis(range(cells.shape[1]), axis=1).reset_index(drop=True)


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


def _read_text(content: bytes) -> pd.DataFrame:
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
    text = str(match)

    def rows(part: str, delimiter: str, strict: bool) -> list[list[str]]:
        lines = io.StringIO(part, newline="")
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))

    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(map(len, rows(text[:100_000], delimiter, strict=False)))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    # Strict, or a quote that never closes would swallow the rows after it.
    text = re.sub(r'(?<=") +(?=[,;\r\n])', "", text)
    table = rows(text, max("\t;,|", key=evenness), strict=True)
    return pd.DataFrame(dict(enumerate(itertools.zip_longest(*table, fillvalue=""))))
