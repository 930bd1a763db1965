"""A person's decisions: checked, stored beside the cache, and laid over the gate's verdicts."""

from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.tables import read_named_columns, write_for_users
from lesionforge.data.writing import replacing

COLUMNS = ["generator", "scope", "name", "decision"]
_WORDS = {"scope": ("sample", "class"), "decision": ("keep", "reject", "auto")}


def stored(folder: Path, generator: str) -> pd.DataFrame:
    file = folder / f"{generator}.csv"
    return _read(file) if file.exists() else pd.DataFrame(columns=COLUMNS)


def apply(file: Path, folder: Path, samples: pd.DataFrame) -> pd.DataFrame:
    """Add the decisions in `file` to the stored ones. Returns all that now hold."""
    new, known_generators = _read(file), samples["generator"].unique()  # one for each fold
    generator = next((g for g in new["generator"] if g in known_generators), known_generators[0])
    samples = samples[samples["generator"] == generator]
    if others := set(new["generator"]) - {generator}:
        raise UserError(
            f"{file.name} was made for the samples of {examples(others)}, and this run now has "
            f"those of '{generator}'. Review the run's current review.html. Nothing was changed."
        )
    earlier = stored(folder, generator)
    for scope, column in {"sample": "image_id", "class": "label"}.items():
        known = {*samples[column], *earlier["name"][earlier["scope"] == scope]}
        if unknown := set(new["name"][new["scope"] == scope]) - known:
            raise UserError(f"This run has no {scope} {examples(unknown)}. Nothing was changed.")
    merged = pd.concat([earlier, new]).drop_duplicates(["scope", "name"], keep="last")
    merged = merged[merged["decision"] != "auto"].sort_values(["scope", "name"])
    with replacing(folder / f"{generator}.csv") as unfinished:
        write_for_users(merged, unfinished)
    return merged


def _read(file: Path) -> pd.DataFrame:
    table = read_named_columns(file, COLUMNS)
    for column, words in _WORDS.items():
        table[column] = table[column].str.casefold()
        if wrong := set(table[column]) - set(words):
            raise UserError(
                f"In {file.name}, a {column} is {' or '.join(words)}, not {examples(wrong)}."
            )
    table = table.drop_duplicates()
    if (twice := table.duplicated(["scope", "name"])).any():
        raise UserError(f"{file.name} decides both ways on {examples(table['name'][twice])}.")
    return table
