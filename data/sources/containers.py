"""Parquet and HDF5 files that hold pictures, shown as folders of image files."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lesionforge.data.errors import UserError
from lesionforge.data.limits import MAX_FILE_BYTES
from lesionforge.data.pixels.formats import IMAGE_SUFFIXES
from lesionforge.data.pixels.images import encode

ROWS_TABLE = "rows.csv"
"""What a Parquet file's other columns are shown as, beside its pictures."""
_ROWS_AT_ONCE = 32


class ParquetPictures:
    """As Hugging Face writes them: a column of `bytes` and `path`, and classes as numbers."""

    def __init__(self, source: IO[bytes]) -> None:
        self._file = pq.ParquetFile(source)
        schema = self._file.schema_arrow
        columns = [field.name for field in schema if _holds_files(field.type)]
        self.column = "image" if "image" in columns else next(iter(columns), "")
        self._plain = [
            f.name for f in schema if f.name not in columns and not pa.types.is_nested(f.type)
        ]

    def table(self) -> pd.DataFrame:
        """The other columns, after a `file_name` for each picture if there are any."""
        table = self._file.read(self._plain).to_pandas(integer_object_nulls=True)
        described = json.loads((self._file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        for name, feature in described.get("info", {}).get("features", {}).items():
            if name in table and isinstance(feature, dict) and "names" in feature:
                table[name] = table[name].map(dict(enumerate(feature["names"])))
        if not self.column:
            return table
        table = table.rename(columns={"file_name": "file_name_given"}).reindex(range(self._rows))
        table.insert(0, "file_name", self._names(table))
        return table

    def contents(self) -> Iterator[bytes]:
        for batch in self._file.iter_batches(_ROWS_AT_ONCE, columns=[self.column]):
            for cell in batch.column(0).to_pylist():
                yield (cell["bytes"] if isinstance(cell, dict) else cell) or b""

    @property
    def _rows(self) -> int:
        return self._file.metadata.num_rows

    def _names(self, table: pd.DataFrame) -> list[str]:
        """Its own name or id where it has one, so that other tables and other models know it."""
        given = table.get("image_id", table.get("isic_id", [None] * self._rows))
        kind = self._file.schema_arrow.field(self.column).type
        if pa.types.is_struct(kind) and kind.get_field_index("path") >= 0:
            cells = self._file.read([f"{self.column}.path"]).column(0).to_pylist()
            given = [
                (cell or {}).get("path") or own for cell, own in zip(cells, given, strict=True)
            ]
        names = [
            _as_file_name(
                PurePosixPath(own.replace("\\", "/")).name
                if isinstance(own, str) and own
                else f"row_{row}"
            )
            for row, own in enumerate(given)
        ]
        uses = Counter(map(str.casefold, names))
        return [n if uses[n.casefold()] == 1 else f"row_{row}_{n}" for row, n in enumerate(names)]


def _holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def hdf5_pictures(name: str, source: IO[bytes], stack: ExitStack) -> dict[str, Callable[[], bytes]]:
    """As ISIC 2024 has them: one entry for each picture, which holds its file or its pixels."""
    try:
        import h5py
    except ImportError:
        raise UserError(f"Reading {name} needs one more library: pip install h5py") from None
    file = stack.enter_context(h5py.File(source, "r"))
    readers: dict[str, Callable[[], bytes]] = {}

    def add(key: str, entry: Any) -> None:
        # An entry can name other files, whose content must not be taken for the user's data.
        if (
            isinstance(entry, h5py.Dataset)
            and not entry.external
            and not entry.is_virtual
            and _is_picture(entry)
        ):
            readers[_as_file_name(key)] = partial(_hdf5_file, file, key)

    file.visititems(add)
    return readers


def _is_picture(entry: Any) -> bool:
    is_file = entry.shape == () and entry.dtype.kind in "SVO"
    is_bytes = entry.dtype == np.uint8 and (entry.ndim == 1 or entry.shape[2:] == (3,))
    return (is_file or is_bytes) and entry.nbytes <= MAX_FILE_BYTES


def _hdf5_file(file: Any, key: str) -> bytes:
    entry = file[key]
    if entry.dtype.kind == "O":
        return bytes(entry[()])
    values = entry[...]  # as an array, since a text scalar would lose its last zero bytes
    return encode(values, compress_level=0) if values.ndim == 3 else values.tobytes()


def _as_file_name(name: str) -> str:
    """The decoder goes by a file's content, so the ending need not be the true one."""
    return name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.jpg"
