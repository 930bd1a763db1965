"""The licence of a data set, as far as its table shows it."""

import pandas as pd

from lesionforge.data.labels.tables import column_key
from lesionforge.data.sources.download import HAM10000_LICENCE

_HAM10000_IDS = "ISIC_0024306", "ISIC_0034320"


def licence_of(table: pd.DataFrame) -> str:
    """Empty where nothing is known."""
    ids = table["image_id"].str.extract(r"(ISIC_\d{7})", expand=False).dropna()
    from_ham = ids.between(*_HAM10000_IDS)
    parts = [HAM10000_LICENCE] if from_ham.any() else []
    columns = [
        c for c in table.columns if column_key(c) in ("copyright_license", "license", "licence")
    ]
    if stated := sorted(set(table[columns].to_numpy().ravel()) - {""}):
        parts.append(f"The label table names these licences: {', '.join(stated)}.")
    elif not from_ham.all():
        parts.append("Images of the ISIC Archive each have their own licence, often CC BY-NC.")
    return " ".join(parts)


def is_ham10000(table: pd.DataFrame) -> bool:
    """Whole, and with its own seven classes."""
    whole = len(table) >= 10_000 and table["label"].nunique() == 7
    return whole and bool(table["image_id"].between(*_HAM10000_IDS).all())
