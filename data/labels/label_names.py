"""One spelling for each class."""

import unicodedata

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.limits import MAX_CLASSES
from lesionforge.data.settings import LabelSettings


def label_key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).split()).casefold().rstrip(".")


def tidy_labels(labels: pd.Series, settings: LabelSettings) -> pd.Series:
    """One spelling for each class, renamed as the settings say. Dropped labels become missing."""
    spelling: dict[str, str | None] = {}
    counts = labels.value_counts().to_dict()
    for label in sorted(counts, key=lambda name: (counts[name], -len(name), name)):  # last wins
        spelling[label_key(label)] = " ".join(unicodedata.normalize("NFC", label).split())
    unknown = [
        name for name in [*settings.rename, *settings.drop] if label_key(name) not in spelling
    ]
    if unknown:
        raise UserError(
            f"labels.rename or labels.drop names {examples(unknown)}, but the labels are "
            f"{examples(spelling.values(), 20)}."
        )
    spelling |= {label_key(old): new for old, new in settings.rename.items()}
    spelling |= {label_key(name): None for name in settings.drop}
    if len(classes := dict.fromkeys(filter(None, spelling.values()))) > MAX_CLASSES:
        raise UserError(
            f"There are {len(classes):,} classes, such as {examples(classes)}; the limit is "
            f"{MAX_CLASSES}. Check labels.label_column, or merge classes with labels.rename."
        )
    return labels.map(label_key).map(spelling)
