"""Text with commas, semicolons, tabs or bars between its cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SNIFFED_CHARACTERS = 100_000
_ROWS_AT_ONCE = 5000  # only these are ever held as Python strings
_BYTES_AT_ONCE = 2**24
_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_SPACES_AFTER_QUOTE = re.compile(r'(?<=") +(?=[,;\r\n])')


def as_lines(content: bytes) -> io.TextIOWrapper:
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)
    return io.TextIOWrapper(io.BytesIO(content), found["encoding"] or "utf-8", newline="")


def read_delimited(content: bytes) -> Iterator[pd.DataFrame]:
    """Its rows, some thousands at a time."""
    text = as_lines(content)
    start = text.read(_SNIFFED_CHARACTERS)
    text.seek(0)
    delimiter = max("\t;,|", key=lambda each: _evenness(start, each))
    is_from_r = re.match(rf'"[^"]*"(?:{re.escape(delimiter)}"[^"]*")+\r?\n', start)
    if not is_from_r and (batches := _as_rectangle(content, text.encoding, delimiter, start)):
        while batches:
            yield pd.DataFrame(dict(enumerate(map(_as_text, batches.pop(0).columns))))
            pa.default_memory_pool().release_unused()
        return
    lines: Iterable[str] = (
        _SPACES_AFTER_QUOTE.sub("", line) if '" ' in line else line for line in text
    )
    if is_from_r:
        lines = _without_bare_na(lines, delimiter)
    # Strict, or a quote that never closes would swallow the rows after it.
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        columns = (pa.array(cells, pa.large_string()) for cells in zip_longest(*part, fillvalue=""))
        yield pd.DataFrame(dict(enumerate(map(_as_text, columns))))


def _as_rectangle(
    content: bytes, encoding: str, delimiter: str, start: str
) -> list[pa.RecordBatch]:
    """Arrow reads a tidy table several times as fast. Empty for one that it could misread."""
    if "16" in encoding or f'{delimiter} "'.encode() in content or content.count(b'"') % 2:
        return []
    names = list(map(str, range(_evenness(start, delimiter)[1])))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, column_names=names, encoding=encoding, block_size=_BYTES_AT_ONCE
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return []
    lines = content.count(b"\n") + (not content.endswith(b"\n"))
    return table.to_batches() if names and table.num_rows == lines else []


def _as_text(cells: pa.Array) -> pd.api.extensions.ExtensionArray:
    return pd.arrays.ArrowStringArray(cells.cast(pa.large_string()), dtype=_TEXT)


def _evenness(text: str, delimiter: str) -> tuple[int, int]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(map(len, rows))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _without_bare_na(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """R quotes all text, the header too, and writes a missing value as NA without quotes."""
    inside = f"[^{re.escape(delimiter)}\\r\\n]"
    quoted_or_na = re.compile(rf'("[^"]*")|(?<!{inside})NA(?!{inside})')
    for line in lines:
        yield quoted_or_na.sub(r"\1", line) if "NA" in line else line
