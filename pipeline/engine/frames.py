"""Tables between tasks. JSON keeps `007` and `NA` as text, which CSV does not.

A table with the user's own columns is Parquet, since there can be millions of such cells.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.pipeline.engine.storage import read_json

_ROWS_AT_ONCE = 50_000


def write_frame(table: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        table.to_parquet(path, index=False, row_group_size=_ROWS_AT_ONCE)
    else:
        path.write_text(json.dumps(table.to_dict("list")), "utf-8")


def read_frame(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.DataFrame(read_json(path))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for strict JSON, where an undefined number is null."""
    return json.loads(table.to_json(orient="records"))


def classes_of(table: pd.DataFrame) -> list[str]:
    return sorted(table["label"].unique())


def label_numbers(table: pd.DataFrame, classes: Sequence[str]) -> NDArray[np.intp]:
    return pd.Index(classes).get_indexer(table["label"])


def group_numbers(table: pd.DataFrame) -> NDArray[np.intp]:
    return pd.factorize(table["group"])[0]
