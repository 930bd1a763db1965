"""Clinical and dermoscopic photos in one set."""

import re
from collections.abc import Iterable

import pandas as pd

_KINDS = {
    "dermoscopic": re.compile(r"(?i)derm(?:at)?[o]?s[ck]op|^derm$"),
    "clinical": re.compile(
        r"(?i)^clinic(?:al)?(?:$|[\W_]+(?:image|photo|close|overview))|close.?up|macro"
    ),
}


def are_photo_kinds(names: Iterable[str]) -> bool:
    """Whether each names one of the two kinds, and both occur."""
    return {_kind(name) for name in names} == set(_KINDS)


def notes_on_photo_kinds(table: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    for column in columns:
        if table[column].head(50).nunique() > 6:
            continue
        counts = table[column][table[column] != ""].value_counts()
        kinds = {name: _kind(str(name)) for name in counts.index[:6]}
        if set(_KINDS) <= set(kinds.values()):
            listed = ", ".join(f"{counts[name]:,} {name}" for name in kinds)
            example = next(name for name, kind in kinds.items() if kind == "dermoscopic")
            return [
                f"Both clinical and dermoscopic photos are used: {listed}. For one kind: "
                f"--set 'labels.only.\"{column}\"={example}'"
            ]
    return []


def _kind(name: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(name)), "")
