"""Where earlier splits put each image, so that added data moves none."""

import pandas as pd

from lesionforge.data.errors import UserError
from lesionforge.data.settings import SplitSettings
from lesionforge.data.splitting.split import assign_folds, assign_splits

PLACE = ["split", "fold"]
_MOST_MOVED = 0.1


def earlier_places(table: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    """`split` and `fold` of each row, missing for a new one. `places` has the newest first.

    A picture is known by its pixels, or by its id once it is saved or resized differently.
    """
    by_digest, by_id = (
        places.drop_duplicates(key).set_index(key)[PLACE].reindex(table[key]).set_axis(table.index)
        for key in ("digest", "image_id")
    )
    return by_digest.where(by_digest["split"].notna(), by_id, axis=0)


def place_unseen_groups(
    table: pd.DataFrame,
    given: pd.Series,
    settings: SplitSettings,
    earlier: pd.DataFrame,
    is_seen: pd.Series,
) -> tuple[pd.DataFrame, list[str]]:
    """Rows that the starting model has seen can only train."""
    if not is_seen.any():
        return place_groups(table, given, settings, earlier)
    seen = f"The model that the run starts from has seen {is_seen.sum():,} of these images"
    advice = "Validation and the test need images that are new to it."
    if is_seen.all():
        raise UserError(f"{seen}, which is all. {advice}")
    try:
        places, notes = place_groups(table[~is_seen], given[~is_seen], settings, earlier[~is_seen])
    except UserError as error:
        raise UserError(f"{seen}. {advice} Among those: {error}") from error
    places = places.reindex(table.index).fillna({"split": "train", "fold": 0}).astype({"fold": int})
    return places, [f"{seen}, so they only train.", *notes]


def place_groups(
    table: pd.DataFrame, given: pd.Series, settings: SplitSettings, earlier: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Each row's `split` and `fold`, and what became of the `earlier` ones."""
    known = earlier["split"].notna()
    if not known.any():
        return _deal(table, given, settings), []
    try:
        places = _deal(table, given, settings, earlier)
    except UserError:
        reason = "The earlier split no longer fills every part, so all groups are dealt afresh."
        return _deal(table, given, settings), [reason]
    not_given = known & ~given.isin(["val", "test"])
    held_out = not_given & ((earlier["split"] != "train") | (earlier["fold"] > 0))
    moved = not_given & (places != earlier).any(axis=1)
    if moved.sum() > _MOST_MOVED * held_out.sum():
        reason = "The groups have changed too much to keep the earlier split; all are dealt afresh."
        return _deal(table, given, settings), [reason]
    notes = []
    if not known.all():
        stay, new = (known & ~moved).sum(), (~known).sum()
        notes.append(f"{stay:,} images stay where the earlier split had them; {new:,} are new.")
    if moved.any():
        notes.append(f"Moved to keep a group whole, or a class in training: {moved.sum():,}.")
    return places, notes


def _deal(
    table: pd.DataFrame,
    given: pd.Series,
    settings: SplitSettings,
    earlier: pd.DataFrame | None = None,
) -> pd.DataFrame:
    splits = assign_splits(table, given, settings, None if earlier is None else earlier["split"])
    if not settings.folds:
        return pd.DataFrame({"split": splits, "fold": 0})
    rest = splits != "test"
    kept = None if earlier is None else earlier["fold"].where(earlier["split"] == "train")[rest]
    folds = assign_folds(table[rest], settings, kept).reindex(table.index, fill_value=0)
    return pd.DataFrame({"split": splits.mask(rest, "train"), "fold": folds})
