"""Subgroups of images, from the user's own columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.tables import column_key

NOT_GIVEN = "not given"
_AGE = ("age", "age_approx", "age_years")
_USUAL = (
    ("sex", "gender", "sex_at_birth"),
    _AGE,
    (
        "localization",
        "anatom_site_general",
        "anatom_site_general_challenge",
        "anatom_site_1",
        "site",
        "region",
    ),
    (
        "fitzpatrick_skin_type",
        "fitzpatrick",
        "fitspatrick",
        "skin_type",
        "skin_tone",
        "skin_tone_class",
    ),
)
_AGE_BANDS = {"under 40": 40, "40 to 59": 60, "60 to 79": 80, "80 and over": np.inf}
_MISSING = ("", "unknown", "nan", "n/a", NOT_GIVEN)
_MOST_LEVELS = 16


def subgroup_columns(columns: Sequence[str], named: Sequence[str]) -> list[str]:
    """Sex, age, site and skin type where the data has them, then those `named`."""
    by_key = {column_key(column): column for column in columns}
    if unknown := [name for name in named if column_key(name) not in by_key]:
        raise UserError(
            f"report.subgroups names {examples(unknown)}, but the data's other columns are "
            f"{examples(columns, 20) or 'none'}."
        )
    usual = [next((key for key in keys if key in by_key), "") for keys in _USUAL]
    return [by_key[key] for key in dict.fromkeys([*usual, *map(column_key, named)]) if key]


def portable_levels(values: pd.Series) -> pd.Series:
    """Like `levels`, but each value's level does not depend on the others."""
    text = values.astype(str).str.casefold().str.replace("_", " ")
    text = text.mask(text.isin(_MISSING), NOT_GIVEN)
    if column_key(str(values.name)) not in _AGE:
        return text
    years = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    bands = pd.cut(years, [-np.inf, *_AGE_BANDS.values()], right=False, labels=list(_AGE_BANDS))
    return bands.astype(str).where(years.notna(), text)


def levels(values: pd.Series) -> pd.Series:
    """Ages in bands, other measurements in quartiles, and text with its rare values joined."""
    text = values.astype(str).str.casefold()
    text = text.mask(text.isin(_MISSING))
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    numeric = numbers.count() >= 0.9 * text.count()
    if numeric and column_key(str(values.name)) in _AGE:
        edges = [-np.inf, *_AGE_BANDS.values()]
        result = pd.cut(numbers, edges, right=False, labels=list(_AGE_BANDS))
    elif numeric and numbers.nunique() > _MOST_LEVELS:
        result = pd.qcut(numbers, 4, duplicates="drop")
        result = result.cat.rename_categories(lambda band: f"up to {band.right:g}")
    else:
        common = text.value_counts().index[:_MOST_LEVELS]
        result = text.where(text.isin(common) | text.isna(), "other").astype("category")
    return result.cat.add_categories(NOT_GIVEN).fillna(NOT_GIVEN)
