"""Training sets: tables of images with sampling weights, one for each arm.

Unless `rare_only` is set, every class draws from each source at the same rate.
Where the rare classes alone get them, a network learns that blur means "rare".
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import (
    REAL,
    UNBALANCED_ARM,
    Arm,
    ImageSource,
    source_names,
    sources_of,
)
from lesionforge.data.sampling import cap_per_class, draw_evenly
from lesionforge.data.seeds import derive_rng
from lesionforge.data.settings import BalanceSettings

COLUMNS = ["image_id", "label", "source", "parent", "row", "digest"]
_MAX_SHARE_OF_ONE_SAMPLE = 0.02  # a handful of kept samples must not stand for a class


def balanced_counts(real: pd.DataFrame, settings: BalanceSettings) -> pd.Series:
    """Nominal images of each class: the largest keeps its size, unless the cap is reached."""
    counts = real["label"].value_counts().sort_index()
    if level := settings.count or settings.drop_majority * counts.min():
        return pd.Series(float(level), counts.index)
    sizes = counts.max() * (counts / counts.max()) ** settings.power
    return sizes * min(1, settings.max_images / sizes.sum())


def bank_counts(real: pd.DataFrame, settings: BalanceSettings, least: int = 0) -> pd.Series:
    odds = settings.bank_share / (1 - settings.bank_share)
    added = _lacking(real, settings) if settings.rare_only else odds
    sizes = balanced_counts(real, settings) * added
    sizes *= max(1, least / max(1, sizes.sum()))
    return np.ceil(sizes.round(6) * min(1, settings.max_images / max(1, sizes.sum()))).astype(int)


def build_training_set(
    arm: Arm, real: pd.DataFrame, added: Mapping[str, pd.DataFrame], settings: BalanceSettings
) -> pd.DataFrame:
    """`COLUMNS`, then `weight` and `late_weight` for the two halves of training; each sums to 1.

    `added` holds the images of the arm's sources and of their stand-ins, by source.
    """
    real = real.assign(source=REAL, parent="")
    if arm == UNBALANCED_ARM:
        return real[COLUMNS].assign(weight=1 / len(real), late_weight=1 / len(real))

    mix, sources = balanced_counts(real, settings), sources_of(arm)
    early = {source: _wanted_share(source, real, settings) / len(sources) for source in sources}
    late = {source: share for source, share in early.items() if not _early_only(source, settings)}
    halves = {"weight": _shares(early, added), "late_weight": _shares(late, added)}
    if settings.count or settings.drop_majority:
        labels = pd.factorize(real["label"], sort=True)[0]
        real = real.iloc[cap_per_class(labels, int(mix.iloc[0]), derive_rng("drop"))]

    parts = []
    for source, rows in {REAL: real, **added}.items():
        each = mix / mix.sum() / rows["label"].value_counts()
        weights = {
            name: rows["label"].map(each * shares.get(source, 0.0)).astype(float)
            for name, shares in halves.items()
        }
        parts.append(rows.assign(source=source)[COLUMNS].assign(**weights))
    table = pd.concat(parts, ignore_index=True)
    return table[table["weight"] > 0].reset_index(drop=True)


def _wanted_share(source: ImageSource, real: pd.DataFrame, settings: BalanceSettings) -> pd.Series:
    if settings.rare_only:
        return _lacking(real, settings)
    return pd.Series(getattr(settings, source.share_setting), sorted(real["label"].unique()))


def _early_only(source: ImageSource, settings: BalanceSettings) -> bool:
    return bool(source.early_only_setting and getattr(settings, source.early_only_setting))


def _shares(
    wanted: Mapping[ImageSource, pd.Series], added: Mapping[str, pd.DataFrame]
) -> dict[str, pd.Series | float]:
    """Each source's share of each class. A stand-in takes what the gate left no samples for."""
    shares: dict[str, pd.Series | float] = {REAL: 1.0}
    for source, share in wanted.items():
        shares[REAL] = shares[REAL] - share
        shares[source.name] = share
    for source, share in wanted.items():
        if source.gated:
            kept = added[source.name]["label"].value_counts().reindex(share.index, fill_value=0)
            shares[source.name] = filled = (kept * _MAX_SHARE_OF_ONE_SAMPLE).clip(upper=share)
            shares[source.stand_in] = shares.get(source.stand_in, 0.0) + (share - filled)
    return shares


def _lacking(real: pd.DataFrame, settings: BalanceSettings) -> pd.Series:
    """The share of each class's nominal size that its real images do not fill."""
    return (1 - real["label"].value_counts() / balanced_counts(real, settings)).clip(lower=0)


def source_shares(training_set: pd.DataFrame) -> pd.DataFrame:
    """For each class, the share of its draws from each source."""
    table = training_set.assign(weight=training_set["weight"] + training_set["late_weight"])
    weights = table.pivot_table("weight", "label", "source", "sum", fill_value=0)
    weights = weights.reindex(columns=source_names(weights.columns), fill_value=0)
    return weights.div(weights.sum(axis=1), axis=0)


def source_reveals_class(training_set: pd.DataFrame) -> bool:
    shares = source_shares(training_set)
    return bool((shares.max() - shares.min()).max() > 1e-6)


def class_mix(training_set: pd.DataFrame) -> pd.Series:
    return training_set.groupby("label")["weight"].sum()


def materialise(training_set: pd.DataFrame, settings: BalanceSettings) -> pd.DataFrame:
    """Whole images in place of weights: rows repeated to the set's nominal size."""
    real = training_set[training_set["source"] == REAL]
    # Large enough for each real image to appear, so that only the cap drops any.
    total = min(1 / real["weight"].min(), max(settings.max_images, len(real)))
    parts = []
    for key, rows in training_set.groupby(["label", "source"]):
        count = max(1, round(total * rows["weight"].sum()))
        parts.append(rows.iloc[np.sort(draw_evenly(np.ones(len(rows)), count, derive_rng(key)))])
    return pd.concat(parts, ignore_index=True)
