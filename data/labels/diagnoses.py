"""What the usual class names mean."""

import re
from collections.abc import Sequence

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.label_names import label_key
from lesionforge.data.settings import LabelSettings

# Actinic keratoses count as malignant: HAM10000 joins them with carcinoma in situ.
_MALIGNANT = {
    "mel": "melanoma",
    "bcc": "basal cell carcinoma",
    "scc": "squamous cell carcinoma",
    "akiec": "actinic keratosis or carcinoma in situ",
    "ak": "actinic keratosis",
    "ack": "actinic keratosis",
    "malignant": "malignant",
    "drawn ragged": "drawn ragged",
}
_BENIGN = {
    "nv": "nevus",
    "nev": "nevus",
    "bkl": "benign keratosis",
    "sek": "seborrheic keratosis",
    "df": "dermatofibroma",
    "vasc": "vascular lesion",
    "benign": "benign",
    **{f"{kind} nevus": f"{kind} nevus" for kind in ("common", "atypical")},
    **{f"drawn {look}": f"drawn {look}" for look in ("mole", "scaly", "red")},
}
_UNDECIDED = ("indeterminate",)
_DIAGNOSIS_WORD = re.compile(
    r"melanom|n(?:e|ae|ä|æ)v(?:us|i|o)\b|carcinom|keratos|fibrom|benign|malign"
)


def is_diagnosis(name: str) -> bool:
    known = _MALIGNANT | _BENIGN
    return _key(name) in {*known, *known.values()} or bool(_DIAGNOSIS_WORD.search(_key(name)))


def is_undecided(name: str) -> bool:
    """Whether a class is neither benign nor malignant, and so has no part in those results."""
    return _key(name) in _UNDECIDED


def full_name(name: str) -> str:
    return (_MALIGNANT | _BENIGN).get(_key(name), _key(name))


def spelt_out(name: str) -> str:
    """`df` as `dermatofibroma (df)`."""
    return name if full_name(name) == _key(name) else f"{full_name(name)} ({name})"


def malignant_classes(classes: Sequence[str], named: Sequence[str]) -> list[str]:
    """Those `named`; else those known to be, if every class is known and both kinds occur."""
    if named:
        chosen = find_classes(named, classes, "malignant")
        if len(chosen) == len(classes):
            raise UserError("The setting malignant names every class. Leave the benign ones out.")
        return chosen
    malignant = [name for name in classes if _key(name) in {*_MALIGNANT, *_MALIGNANT.values()}]
    benign = [name for name in classes if _key(name) in {*_BENIGN, *_BENIGN.values()}]
    known = len(malignant + benign) + sum(map(is_undecided, classes))
    return malignant if benign and known == len(classes) else []


def narrowed(labels: pd.Series, settings: LabelSettings) -> pd.Series:
    """Applies `keep` and `as_malignancy`. Labels that are left out become missing."""
    classes = sorted(labels.dropna().unique())
    if settings.keep:
        by_name = {full_name(name): name for name in classes}
        wanted = [by_name.get(full_name(name), name) for name in settings.keep]
        classes = find_classes(wanted, classes, "labels.keep")
    if not settings.as_malignancy:
        return labels.where(labels.isin(classes))
    if not (malignant := malignant_classes(classes, [])):
        raise UserError(
            f"It is not known which of {examples(classes, 20)} are malignant. "
            "Give each the name benign or malignant with labels.rename."
        )
    decided = [name for name in classes if not is_undecided(name)]
    return labels.map({name: "malignant" if name in malignant else "benign" for name in decided})


def find_classes(names: Sequence[str], classes: Sequence[str], setting: str) -> list[str]:
    """The `classes` that `names` mean, whatever their letter case."""
    if unknown := [name for name in names if label_key(name) not in map(label_key, classes)]:
        raise UserError(
            f"{setting} names {examples(unknown)}, but the classes are {examples(classes, 20)}."
        )
    return [name for name in classes if label_key(name) in map(label_key, names)]


def _key(name: str) -> str:
    return label_key(name.replace("_", " "))
