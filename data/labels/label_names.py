"""One spelling for each class."""

import re
import unicodedata

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.limits import MAX_CLASSES
from lesionforge.data.settings import LabelSettings

# No language spells a word with three accented letters in a row, or with such a sign inside it.
_GARBLED = re.compile(r"[\xa1-\xffŒœŠšŽžŸƒ\u2018-\u203a]{3}|[£¤¥¦¨¬¯³¶¹¼¾¿][^\W\d_]|Ã[\xa1-\xbf]")


def label_key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).split()).casefold().rstrip(".")


def tidy_labels(labels: pd.Series, settings: LabelSettings) -> pd.Series:
    """One spelling for each class, renamed as the settings say. Dropped labels become missing."""
    spelling: dict[str, str | None] = {}
    counts = labels.value_counts().to_dict()
    for label in sorted(counts, key=lambda name: (counts[name], -len(name), name)):  # last wins
        spelling[label_key(label)] = _tidy(label)
    if garbled := [name for name in counts if _GARBLED.search(name)]:
        raise UserError(
            f"Labels such as {examples(garbled)} are garbled, as by a table in another encoding. "
            "Save it as CSV UTF-8."
        )
    unknown = [
        name for name in [*settings.rename, *settings.drop] if label_key(name) not in spelling
    ]
    if unknown:
        raise UserError(
            f"labels.rename or labels.drop names {examples(unknown)}, but the labels are "
            f"{examples(spelling.values(), 20)}."
        )
    spelling |= _renamed(spelling, settings.rename)
    spelling |= {label_key(name): None for name in settings.drop}
    if len(classes := dict.fromkeys(filter(None, spelling.values()))) > MAX_CLASSES:
        raise UserError(
            f"There are {len(classes):,} classes, such as {examples(classes)}; the limit is "
            f"{MAX_CLASSES}. Check labels.label_column, or merge classes with labels.rename."
        )
    return labels.map({label: spelling[label_key(label)] for label in counts})


def _renamed(spelling: dict[str, str | None], rename: dict[str, str]) -> dict[str, str | None]:
    """A new name joins the class that is spelt alike: one that stays, else the first new one."""
    if blank := [old for old, new in rename.items() if not label_key(new)]:
        raise UserError(
            f"labels.rename gives {examples(blank)} no name. To leave it out, use labels.drop."
        )
    targets = {label_key(old): new for old, new in rename.items()}
    names = {key: name for key, name in spelling.items() if key not in targets}
    return {old: names.setdefault(label_key(new), _tidy(new)) for old, new in targets.items()}


def _tidy(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())
