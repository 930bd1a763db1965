"""A person's decisions: checked, stored beside the cache, and laid over the gate's verdicts."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.tables import read_named_columns, write_for_users

COLUMNS = ["generator", "scope", "name", "decision"]
_MADE = "made"
"""An optional column that tells one decision from a later, equal one. The page writes it."""
_SUBJECT = ["scope", "name"]
_WORDS = {"scope": ("sample", "class"), "decision": ("keep", "reject", "auto")}


@dataclass(frozen=True)
class Applied:
    holding: int
    """The decisions that now override the gate."""
    outdated: int
    """Those of the file that were applied before, and that a later decision has replaced."""


def stored(folder: Path, generator: str) -> pd.DataFrame:
    file = folder / f"{generator}.csv"
    return _read(file)[COLUMNS] if file.exists() else pd.DataFrame(columns=COLUMNS)


def history(folder: Path, generator: str) -> pd.DataFrame:
    """Every decision that was applied, the oldest first."""
    file, columns = _history_file(folder, generator), [*COLUMNS, _MADE]
    return read_named_columns(file, columns) if file.exists() else pd.DataFrame(columns=columns)


def apply(file: Path, folder: Path, samples: pd.DataFrame) -> Applied:
    """Add the decisions in `file` to the stored ones."""
    new = _read(file)
    generator = _generator_of(new, samples, file)
    earlier, past = stored(folder, generator), history(folder, generator)
    _refuse_unknown(new, samples[samples["generator"] == generator], pd.concat([earlier, past]))

    # A page that was left open saves its old decisions again. They must not undo later ones.
    identity = [*_SUBJECT, "decision", _MADE]
    is_repeat = _is_among(new, past, identity) & (new[_MADE] != "")
    is_outdated = is_repeat & ~_is_among(new, past.drop_duplicates(_SUBJECT, keep="last"), identity)
    new = new[~is_outdated]
    merged = pd.concat([earlier, new[COLUMNS]]).drop_duplicates(_SUBJECT, keep="last")
    merged = merged[merged["decision"] != "auto"].sort_values(_SUBJECT)
    write_for_users(merged, folder / f"{generator}.csv")
    write_for_users(pd.concat([past, new[~is_repeat[new.index]]]), _history_file(folder, generator))
    return Applied(len(merged), int(is_outdated.sum()))


def _history_file(folder: Path, generator: str) -> Path:
    return folder / "history" / f"{generator}.csv"


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> pd.Series:
    known = set(others[columns].itertuples(index=False))
    return pd.Series(
        [row in known for row in rows[columns].itertuples(index=False)], rows.index, bool
    )


def _generator_of(new: pd.DataFrame, samples: pd.DataFrame, file: Path) -> str:
    known = samples["generator"].unique()  # one for each fold and source
    generator = next((name for name in new["generator"] if name in known), known[0])
    if others := set(new["generator"]) - {generator}:
        raise UserError(
            f"{file.name} was made for the samples of {examples(others)}, and this run now has "
            f"those of '{generator}'. Review the run's current review.html. Nothing was changed."
        )
    return generator


def _refuse_unknown(new: pd.DataFrame, samples: pd.DataFrame, earlier: pd.DataFrame) -> None:
    for scope, column in {"sample": "image_id", "class": "label"}.items():
        known = {*samples[column], *earlier["name"][earlier["scope"] == scope]}
        if unknown := set(new["name"][new["scope"] == scope]) - known:
            raise UserError(f"This run has no {scope} {examples(unknown)}. Nothing was changed.")


def _read(file: Path) -> pd.DataFrame:
    table = read_named_columns(file, COLUMNS, optional=[_MADE])
    for column, words in _WORDS.items():
        table[column] = table[column].str.casefold()
        if wrong := set(table[column]) - set(words):
            raise UserError(
                f"In {file.name}, a {column} is {' or '.join(words)}, not {examples(wrong)}."
            )
    table = table.drop_duplicates(COLUMNS, keep="last")
    if (twice := table.duplicated(_SUBJECT)).any():
        raise UserError(f"{file.name} decides both ways on {examples(table['name'][twice])}.")
    return table
