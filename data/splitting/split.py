"""Training, validation and test parts that share no group."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.matching import ImageIndex
from lesionforge.data.labels.tables import read_named_columns
from lesionforge.data.seeds import derive_rng
from lesionforge.data.settings import SPLIT_WORDS, SPLITS, SplitSettings


def read_split_file(path: Path, table: pd.DataFrame) -> pd.Series:
    """The file's split for each row of `table`."""
    index = ImageIndex(table["path"])
    rows = read_named_columns(path, ["image_id", "split"]).itertuples(index=False)
    pairs = [(found, _split_name(split)) for cell, split in rows for found in index.find(cell)]
    given = pd.DataFrame(pairs, columns=["path", "split"]).drop_duplicates()
    if (twice := given["path"].duplicated()).any():
        raise UserError(f"{path.name} puts {examples(given['path'][twice])} in two splits.")
    splits = table["path"].map(given.set_index("path")["split"]).fillna("")
    if (splits == "").any():
        raise UserError(
            f"{path.name} gives no split for {examples(table['image_id'][splits == ''])}. "
            "Give every image one of train, val and test."
        )
    return splits


def assign_splits(table: pd.DataFrame, given: pd.Series, settings: SplitSettings) -> pd.Series:
    """Keep the `given` splits, count blanks as training, and carve out any part that is missing."""
    splits = given.map(_split_name)
    unknown = ~splits.isin(["", *SPLITS])
    if unknown.any():
        raise UserError(f"A split is train, val or test, not {examples(splits[unknown].unique())}.")
    _refuse_leaks(table.assign(split=splits)[splits != ""])
    splits = splits.mask(splits == "").groupby(table["group"]).transform("first").fillna("train")

    missing = {part: getattr(settings, part) for part in SPLITS[1:] if part not in set(splits)}
    if missing:
        training = splits == "train"
        shares = {"train": 1 - settings.val - settings.test} | missing
        splits = splits.mask(training, _carve(table[training], shares, settings.seed))

    untrained = sorted(set(table["label"]) - set(table["label"][splits == "train"]))
    if untrained:
        raise UserError(
            f"No training image has the class {examples(untrained)}. Move some into training, "
            "or leave the class out with labels.drop."
        )
    if empty := [part for part in SPLITS if part not in set(splits)]:
        raise UserError(
            f"{table['group'].nunique()} groups are too few to fill the {empty[0]} split. "
            f"Add images, raise split.{empty[0]}, or check labels.group_column."
        )
    return splits


def assign_folds(table: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    """The fold, from 1, in which each row is validation. 0: never, as its class has one group."""
    shares = dict.fromkeys(map(str, range(1, settings.folds + 1)), 1 / settings.folds)
    folds = _carve(table, shares, settings.seed).astype(int)
    in_one_fold = folds.groupby(table["label"]).transform("nunique") == 1
    folds = folds.mask(table["group"].isin(table["group"][in_one_fold]), 0)
    if folds[folds > 0].nunique() < settings.folds:
        raise UserError(f"There are too few groups for {settings.folds} folds. Lower split.folds.")
    return folds


def _split_name(word: str) -> str:
    return SPLIT_WORDS.get(word.casefold(), word)


def _refuse_leaks(table: pd.DataFrame) -> None:
    leaking = table[table.groupby("group")["split"].transform("nunique") > 1]
    if leaking.empty:
        return
    lines = [
        f"  {group}: " + ", ".join(rows["image_id"] + " in " + rows["split"])
        for group, rows in leaking.drop_duplicates(["group", "split"]).groupby("group")
    ]
    raise UserError(
        f"The given split puts {len(lines):,} of the groups (one patient, lesion or picture) on "
        "two sides, which would flatter the results:\n" + "\n".join(lines[:3]) + "\nMove each to "
        "one side, or split afresh: drop --split-file, and use --set split.keep_given=false."
    )


def _carve(table: pd.DataFrame, shares: dict[str, float], seed: int) -> pd.Series:
    """Deal out whole groups, rarest class first, each to the part that most lacks its class."""
    counts = pd.crosstab(table["group"], table["label"])
    sizes = counts.to_numpy()
    rarity = np.where(sizes > 0, sizes.sum(0), np.inf)
    rarest, rows = rarity.argmin(1), np.arange(len(sizes))
    chance = derive_rng("split", seed).random(len(sizes))
    order = np.lexsort((chance, -sizes[rows, rarest], rarest, rarity.min(1, initial=np.inf)))
    wanted = np.array(list(shares.values()))
    held = np.zeros((len(shares), sizes.shape[1]))
    parts = np.zeros(len(sizes), int)
    for group in order:
        if held[0, sizes[group] > 0].all():  # else training, which needs every class
            label = rarest[group]
            parts[group] = np.argmin((held[:, label] + sizes[group, label] / 2) / wanted)
        held[parts[group]] += sizes[group]
    return table["group"].map(pd.Series(np.array(list(shares))[parts], counts.index))
