"""A split that the user brings, and the copies that lie across it."""

from pathlib import Path

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.labels.parts import part_of_word
from lesionforge.data.labels.tables import read_named_columns
from lesionforge.data.settings import SPLITS

_PART_NAMES = {"val": "validation", "test": "test"}


def read_split_file(path: Path, table: pd.DataFrame) -> pd.Series:
    """The file's split for each row of `table`, or empty."""
    index = ImageIndex(table["path"])
    rows = read_named_columns(path, ["image_id", "split"]).itertuples(index=False)
    pairs = [(found, part_of_word(split)) for cell, split in rows for found in index.find(cell)]
    given = pd.DataFrame(pairs, columns=["path", "split"]).drop_duplicates()
    if (twice := given["path"].duplicated()).any():
        raise UserError(f"{path.name} puts {examples(given['path'][twice])} in two splits.")
    return table["path"].map(given.set_index("path")["split"]).fillna("")


def with_unlisted_copies(table: pd.DataFrame, splits: pd.Series, file: str) -> pd.Series:
    """A run's manifest lacks what it left out for lying in the `group` of a held-out image.

    As training images, these are left out again. Any other image without a split is a mistake.
    """
    beside_held_out = table["group"].isin(table["group"][splits.isin(SPLITS[1:])])
    splits = splits.mask((splits == "") & beside_held_out, "train")
    if (splits == "").any():
        raise UserError(
            f"{file} gives no split for {examples(table['image_id'][splits == ''])}. "
            "Give every image one of train, val and test."
        )
    return splits


def split_names(given: pd.Series, source: str = "The given split") -> pd.Series:
    """`train`, `val`, `test` or empty, however they were spelt."""
    splits = given.map(part_of_word)
    unknown = ~splits.isin(["", *SPLITS])
    if unknown.any():
        raise UserError(
            f"{source} holds {examples(splits[unknown].unique())}, but a split is train, val or "
            "test.\nWrite those words there, or give them in a table with --split-file. For a new "
            "split, use --set split.keep_given=false."
        )
    return splits


def refuse_cut_groups(table: pd.DataFrame, splits: pd.Series) -> None:
    table = table.assign(split=splits)[splits != ""]
    leaking = table[table.groupby("group")["split"].transform("nunique") > 1]
    if leaking.empty:
        return
    lines = [
        f"  {group}: " + ", ".join(rows["image_id"] + " in " + rows["split"])
        for group, rows in leaking.drop_duplicates(["group", "split"]).groupby("group")
    ]
    raise UserError(
        f"The given split puts {len(lines):,} of the groups (one patient or lesion) on two "
        "sides, which would flatter the results:\n" + "\n".join(lines[:3]) + "\nMove each to "
        "one side, or split afresh: drop --split-file, and use --set split.keep_given=false."
    )


def copies_across(table: pd.DataFrame, splits: pd.Series) -> pd.Series:
    """Why each row must be left out, or empty. `table` has `group`, and `photo` for copies.

    A group that copies have joined keeps its test images, or else those of validation.
    """
    rank = splits.map({part: rank for rank, part in enumerate(SPLITS)})
    highest = rank.groupby(table["group"]).transform("max")
    stays, leaves = table[rank == highest], table[rank < highest]
    part = highest[leaves.index].map(lambda rank: _PART_NAMES[SPLITS[int(rank)]])
    original = leaves["photo"].map(stays.groupby("photo")["image_id"].first())
    reasons = [
        f"a copy of a {name} image: {image}"
        if pd.notna(image)
        else f"of one patient or lesion with a {name} image"
        for name, image in zip(part, original, strict=True)
    ]
    return pd.Series(reasons, leaves.index, dtype=object).reindex(table.index, fill_value="")


def without_validation_cuts(table: pd.DataFrame, splits: pd.Series) -> pd.Series:
    """Folds pool training and validation, so a group that lies in both need lose nothing."""
    in_training = table["group"].isin(table["group"][splits == "train"])
    return splits.mask(in_training & (splits == "val"), "train")
