"""Training, validation and test parts that share no group."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.data.errors import UserError, examples
from lesionforge.data.seeds import derive_rng
from lesionforge.data.settings import SPLITS, SplitSettings
from lesionforge.data.splitting.given import refuse_cut_groups, split_names


def assign_splits(
    table: pd.DataFrame, given: pd.Series, settings: SplitSettings, earlier: pd.Series | None = None
) -> pd.Series:
    """Keep the `given` splits, count blanks as training, and carve out any part that is missing.

    In carving, a group stays in its `earlier` part, which is missing for a new row.
    """
    splits = split_names(given)
    refuse_cut_groups(table, splits)
    splits = splits.mask(splits == "").groupby(table["group"]).transform("first").fillna("train")

    missing = {part: getattr(settings, part) for part in SPLITS[1:] if part not in set(splits)}
    shares = {"train": 1 - settings.val - settings.test} | missing
    needed = list(SPLITS)
    if settings.folds and earlier is not None:  # its validation has gone into the folds
        shares["train"] += shares.pop("val", 0)
        needed.remove("val")
    if missing and (splits == "train").any():
        training = splits == "train"
        kept = None if earlier is None else _kept_parts(table[training], earlier, list(shares))
        splits = splits.mask(training, _carve(table[training], shares, settings.seed, kept))

    untrained = sorted(set(table["label"]) - set(table["label"][splits == "train"]))
    if untrained:
        raise UserError(
            f"No training image has the class {examples(untrained)}. Move some into training, "
            "or leave the class out with labels.drop."
        )
    if empty := [part for part in needed if part not in set(splits)]:
        raise UserError(
            f"{table['group'].nunique()} groups are too few to fill the {empty[0]} split. "
            f"Add images, raise split.{empty[0]}, or check labels.group_column."
        )
    return splits


def assign_folds(
    table: pd.DataFrame, settings: SplitSettings, earlier: pd.Series | None = None
) -> pd.Series:
    """The fold, from 1, in which each row is validation. 0: never, as its class has one group."""
    shares = dict.fromkeys(map(str, range(1, settings.folds + 1)), 1 / settings.folds)
    kept = pd.Series() if earlier is None else earlier.groupby(table["group"]).min().dropna()
    dealt = table[~table["group"].isin(kept.index[kept == 0])]
    folds = _carve(dealt, shares, settings.seed, kept[kept > 0] - 1).astype(int)
    folds = folds.reindex(table.index, fill_value=0)
    in_one_fold = folds.groupby(table["label"]).transform("nunique") == 1
    folds = folds.mask(table["group"].isin(table["group"][in_one_fold]), 0)
    if folds[folds > 0].nunique() < settings.folds:
        raise UserError(f"There are too few groups for {settings.folds} folds. Lower split.folds.")
    return folds


def deal_into_folds(table: pd.DataFrame, count: int) -> NDArray[np.intp]:
    """A fold from 0 for each row: whole groups, with each class spread as evenly as they allow."""
    shares = dict.fromkeys(map(str, range(count)), 1 / count)
    return _carve(table, shares, seed=0).to_numpy().astype(np.intp)


def _kept_parts(table: pd.DataFrame, earlier: pd.Series, parts: list[str]) -> pd.Series:
    """The number of each known group's part. One that lay in several goes to the first of them,
    so that nothing which was trained on reaches the test."""
    numbers = earlier[table.index].map({part: number for number, part in enumerate(parts)})
    kept = numbers.groupby(table["group"]).min()
    may_train = table["group"].map(kept).fillna(0) == 0
    untrained = ~table["label"].isin(table["label"][may_train])
    return kept.drop(table["group"][untrained].unique()).dropna()


def _carve(
    table: pd.DataFrame, shares: dict[str, float], seed: int, kept: pd.Series | None = None
) -> pd.Series:
    """Deal out whole groups, rarest class first, each to the part that most lacks its class.

    `kept` gives the number of the part of each group that has one already.
    """
    counts = pd.crosstab(table["group"], table["label"])
    sizes = counts.to_numpy()
    rarity = np.where(sizes > 0, sizes.sum(0), np.inf)
    rarest, rows = rarity.argmin(1), np.arange(len(sizes))
    chance = derive_rng("split", seed).random(len(sizes))
    order = np.lexsort((chance, -sizes[rows, rarest], rarest, rarity.min(1, initial=np.inf)))
    wanted = np.array(list(shares.values()))
    held = np.zeros((len(shares), sizes.shape[1]))
    parts = np.zeros(len(sizes), int)
    is_new = np.ones(len(sizes), bool)
    if kept is not None:
        known = counts.index.get_indexer(kept.index)
        parts[known], is_new[known] = kept.to_numpy(int), False
        np.add.at(held, parts[known], sizes[known])
    for group in order[is_new[order]]:
        if held[0, sizes[group] > 0].all():  # else training, which needs every class
            label = rarest[group]
            parts[group] = np.argmin((held[:, label] + sizes[group, label] / 2) / wanted)
        held[parts[group]] += sizes[group]
    return table["group"].map(pd.Series(np.array(list(shares))[parts], counts.index))
