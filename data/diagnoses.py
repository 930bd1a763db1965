"""What the usual class names mean."""

from collections.abc import Sequence

from data.errors import UserError, examples
from data.label_names import label_key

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
    **{f"drawn {look}": f"drawn {look}" for look in ("mole", "scaly", "red")},
}


def spelt_out(name: str) -> str:
    """`df` as `dermatofibroma (df)`."""
    full = (_MALIGNANT | _BENIGN).get(_key(name), _key(name))
    return name if full == _key(name) else f"{full} ({name})"


def malignant_classes(classes: Sequence[str], named: Sequence[str]) -> list[str]:
    """Those `named`; else those known to be, if every class is known and both kinds occur."""
    if named:
        chosen = find_classes(named, classes, "malignant")
        if len(chosen) == len(classes):
            raise UserError("The setting malignant names every class. Leave the benign ones out.")
        return chosen
    malignant = [name for name in classes if _key(name) in {*_MALIGNANT, *_MALIGNANT.values()}]
    benign = [name for name in classes if _key(name) in {*_BENIGN, *_BENIGN.values()}]
    return malignant if benign and len(malignant + benign) == len(classes) else []


def find_classes(names: Sequence[str], classes: Sequence[str], setting: str) -> list[str]:
    """The `classes` that `names` mean, whatever their letter case."""
    if unknown := [name for name in names if label_key(name) not in map(label_key, classes)]:
        raise UserError(
            f"{setting} names {examples(unknown)}, but the classes are {examples(classes, 20)}."
        )
    return [name for name in classes if label_key(name) in map(label_key, names)]


def _key(name: str) -> str:
    return label_key(name.replace("_", " "))
