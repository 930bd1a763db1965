"""Training sets: tables of images with sampling weights, one for each arm.

Unless `rare_only` is set, every class draws bank and generated images at the same rate.
Where the rare classes alone get them, a network learns that blur means "rare".
"""

import numpy as np
import pandas as pd

from data.sampling import cap_per_class, draw_evenly
from data.seeds import derive_rng
from data.settings import Arm, BalanceSettings

COLUMNS = ["image_id", "label", "source", "parent", "row", "digest"]
_MAX_SHARE_OF_ONE_SAMPLE = 0.02  # a handful of kept samples must not stand for a class


def balanced_counts(real: pd.DataFrame, settings: BalanceSettings) -> pd.Series:
    """Nominal images of each class: the largest keeps its size, unless the cap is reached."""
    counts = real["label"].value_counts().sort_index()
    if level := settings.count or settings.drop_majority * counts.min():
        return pd.Series(float(level), counts.index)
    sizes = counts.max() * (counts / counts.max()) ** settings.power
    return sizes * min(1, settings.max_images / sizes.sum())


def bank_counts(real: pd.DataFrame, settings: BalanceSettings) -> pd.Series:
    odds = settings.bank_share / (1 - settings.bank_share)
    added = _lacking(real, settings) if settings.rare_only else odds
    sizes = balanced_counts(real, settings) * added
    return np.ceil(sizes.round(6) * min(1, settings.max_images / max(1, sizes.sum()))).astype(int)


def build_training_set(
    arm: Arm,
    real: pd.DataFrame,
    bank: pd.DataFrame | None,
    generated: pd.DataFrame | None,
    settings: BalanceSettings,
) -> pd.DataFrame:
    """`COLUMNS`, then `weight` and `late_weight` for the two halves of training; each sums to 1."""
    real = real.assign(source="real", parent="")
    if arm == "none":
        return real[COLUMNS].assign(weight=1 / len(real), late_weight=1 / len(real))

    mix = balanced_counts(real, settings)
    sources, shares = arm.split("+"), {"bank": settings.bank_share, "gan": settings.gan_share}
    bank_share, gan_share = (
        (_lacking(real, settings) if settings.rare_only else share)
        * (source in sources)
        / len(sources)
        for source, share in shares.items()
    )
    if settings.count or settings.drop_majority:
        labels = pd.factorize(real["label"], sort=True)[0]
        real = real.iloc[cap_per_class(labels, int(mix.iloc[0]), derive_rng("drop"))]
    kept = pd.Series(dtype=int) if generated is None else generated["label"].value_counts()
    gan = (kept.reindex(mix.index, fill_value=0) * _MAX_SHARE_OF_ONE_SAMPLE).clip(upper=gan_share)
    # The bank fills in where the gate or the review left too few samples.
    early = {"real": 1 - bank_share - gan_share, "bank": bank_share + (gan_share - gan), "gan": gan}
    late = (
        {"real": 1 - bank_share, "bank": bank_share, "gan": 0.0}
        if settings.gan_early_only
        else early
    )

    parts = []
    for source, rows in {"real": real, "bank": bank, "gan": generated}.items():
        if rows is not None:
            each = mix / mix.sum() / rows["label"].value_counts()
            weights = {
                name: rows["label"].map(each * half[source]).astype(float)
                for name, half in {"weight": early, "late_weight": late}.items()
            }
            parts.append(rows.assign(source=source)[COLUMNS].assign(**weights))
    table = pd.concat(parts, ignore_index=True)
    return table[table["weight"] > 0].reset_index(drop=True)


def _lacking(real: pd.DataFrame, settings: BalanceSettings) -> pd.Series:
    """The share of each class's nominal size that its real images do not fill."""
    return (1 - real["label"].value_counts() / balanced_counts(real, settings)).clip(lower=0)


def source_shares(training_set: pd.DataFrame) -> pd.DataFrame:
    """For each class, the share of its draws from each source."""
    table = training_set.assign(weight=training_set["weight"] + training_set["late_weight"])
    weights = table.pivot_table("weight", "label", "source", "sum", fill_value=0)
    weights = weights.reindex(columns=["real", "bank", "gan"], fill_value=0)
    return weights.div(weights.sum(axis=1), axis=0)


def source_reveals_class(training_set: pd.DataFrame) -> bool:
    shares = source_shares(training_set)
    return bool((shares.max() - shares.min()).max() > 1e-6)


def class_mix(training_set: pd.DataFrame) -> pd.Series:
    return training_set.groupby("label")["weight"].sum()


def materialise(training_set: pd.DataFrame, settings: BalanceSettings) -> pd.DataFrame:
    """Whole images in place of weights: rows repeated to the set's nominal size."""
    real = training_set[training_set["source"] == "real"]
    # Large enough for each real image to appear, so that only the cap drops any.
    total = min(1 / real["weight"].min(), max(settings.max_images, len(real)))
    parts = []
    for key, rows in training_set.groupby(["label", "source"]):
        count = max(1, round(total * rows["weight"].sum()))
        parts.append(rows.iloc[np.sort(draw_evenly(np.ones(len(rows)), count, derive_rng(key)))])
    return pd.concat(parts, ignore_index=True)
