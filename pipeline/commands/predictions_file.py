"""The file of `predict --csv`. Predictions may be overwritten, but not what a person added."""

import csv
import sys
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.writing import replacing, spare_name
from lesionforge.ensemble.flags import FLAGS, REFUSALS

_START = b"image_id,predicted,p_"


def check_target(path: Path) -> None:
    """Fails before the work, not after it."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give --csv the name of a file.")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_START)) not in (b"", _START):
                raise UserError(
                    f"{path} holds something other than predictions. Choose a new name."
                )
    path.parent.mkdir(parents=True, exist_ok=True)


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    """Notes are not carried over by id: another photo can have the same one."""
    if path.is_file() and not _holds_only(path, list(table.columns)):
        with replacing(spare := spare_name(path)) as unfinished:
            unfinished.write_bytes(path.read_bytes())
            unfinished.chmod(path.stat().st_mode)
        print(f"{path} held more than these predictions; it is kept as {spare}.", file=sys.stderr)
    write_for_users(table, path)


def _holds_only(path: Path, columns: list[str]) -> bool:
    """Whether every cell is one that `predict` could have written under these columns."""
    words = {
        "predicted": {name.removeprefix("p_") for name in columns if name.startswith("p_")},
        "flag": set(FLAGS),
        "above_threshold": {"True", "False"},
    }

    def is_ours(column: str, cell: str) -> bool:
        if column in words:
            return cell.removeprefix("'") in words[column]
        return column == "image_id" or 0 <= float(cell) <= 1

    def is_our_row(row: list[str]) -> bool:
        cells = dict(zip(columns, row, strict=True))
        if cells["flag"] in REFUSALS:
            return not any(cells[name] for name in columns if name not in ("image_id", "flag"))
        return all(is_ours(column, cell) for column, cell in cells.items())

    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        try:
            return next(rows, columns) == columns and all(map(is_our_row, rows))
        except (ValueError, csv.Error):
            return False
