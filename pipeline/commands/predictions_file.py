"""The file of `predict --csv`. Predictions may be overwritten, but not what a person added."""

import csv
import re
import sys
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.writing import replacing, spare_name
from lesionforge.ensemble.flags import FLAGS, REFUSALS
from lesionforge.pipeline.models.findings import TWO_RULES

_HEADER = re.compile(rb"$|(image_id|[^\n]*,photos),predicted,p_|image,MEL,NV,BCC|isic_id,target\n")


def check_target(path: Path) -> None:
    """Fails before the work, not after it."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give --csv the name of a file.")
    if path.is_file():
        with path.open("rb") as file:
            if not _HEADER.match(file.read(200)):
                raise UserError(
                    f"{path} holds something other than predictions. Choose a new name."
                )
    path.parent.mkdir(parents=True, exist_ok=True)


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    """Notes are not carried over by id: another photo can have the same one."""
    is_submission = "predicted" not in table  # a challenge's ground truth looks the same
    if path.is_file() and (is_submission or not _holds_only(path, list(table.columns))):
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
        "note": {"", TWO_RULES},
    }

    naming = (columns[0], "photos")

    def is_ours(column: str, cell: str) -> bool:
        if column in words:
            return cell.removeprefix("'") in words[column]
        return column in naming or 0 <= float(cell) <= 1

    def is_our_row(row: list[str]) -> bool:
        cells = dict(zip(columns, row, strict=True))
        if cells.get("flag") in REFUSALS:
            return not any(cells[name] for name in columns if name not in (*naming, "flag"))
        return all(is_ours(column, cell) for column, cell in cells.items())

    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        try:
            return next(rows, columns) == columns and all(map(is_our_row, rows))
        except ValueError, csv.Error:
            return False
