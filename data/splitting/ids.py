"""Which ids are real, and which of them tell an image, lesion or patient from all others."""

import hashlib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

IdHashes = NDArray[np.uint64]
"""0 stands for no id."""

FEW_WITHOUT_IDS = 0.05
"""Up to this share of images may lack a patient and lesion id without a warning."""

_PLACEHOLDER = (
    r"|na|#?n/a|n\.a\.|<na>|nan|null|none|nil|unk|unknown|undefined|unspecified|missing|empty|blank"
    r"|tbd|anon|anonymous|anonymi[sz]ed|redacted|removed|no[ _-]?id|-1|-99+|xx+|[-?.*_]+"
    r"|not[ _-]?(?:available|applicable|known|recorded|provided|given|specified)"
)
# The ISIC 2019 challenge and Roboflow add these endings to the name of an image.
_ISIC_NAME = re.compile(r"(?:.*/)?(isic_\d{7})(?:_downsampled|_\w{3,4}\.rf\.\w+)?(?:\.[a-z]{3,4})?")
_IMAGE_DIGITS, _GROUP_DIGITS = 7, 6
_FILLED_COUNT = 0.8


def id_keys(ids: pd.Series) -> pd.Series:
    """Equal for two spellings of one id, and missing for a placeholder."""
    keys = ids.str.casefold().str.replace(r"^0*(\d+?)(\.0+)?$", r"\1", regex=True)
    return keys.mask(keys.str.fullmatch(_PLACEHOLDER))


def lacks_ids(table: pd.DataFrame) -> pd.Series:
    """Rows with no patient and no lesion. The image's own name in their place groups nothing."""
    own = id_keys(table["image_id"])
    patient, lesion = id_keys(table["patient"]), id_keys(table["lesion"])
    return (patient.isna() | (patient == own)) & (lesion.isna() | (lesion == own))


def case_numbers(ids: pd.Series, image_ids: pd.Series) -> NDArray[np.intp]:
    """A photo with a blank or a placeholder for its id is a case of its own."""
    return pd.factorize(id_keys(ids).fillna("\n" + image_ids))[0]


def image_id_hashes(image_ids: Iterable[str]) -> IdHashes:
    """0 for an id such as `IMG_0001`, which unrelated collections share."""

    def distinctive(image_id: str) -> str:
        name = image_id.casefold()
        if isic := _ISIC_NAME.fullmatch(name):
            return isic[1]
        return name if sum(map(str.isdigit, name)) >= _IMAGE_DIGITS else ""

    return _hashed(map(distinctive, image_ids))


def group_ids(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each patient and lesion id: its `position` in `table`, its `hash`, and whether it
    is `common`, so that an unrelated clinic may well have the same."""
    table = table.reset_index(drop=True)
    patient, lesion = id_keys(table["patient"]), id_keys(table["lesion"])
    # Some clinics number the lesions of each patient from 1.
    lesion = lesion.mask(patient.groupby(lesion).transform("nunique") > 1)
    parts = []
    for kind, keys in {"patient": patient.dropna(), "lesion": lesion.dropna()}.items():
        short, bare = keys.str.count(r"\d") < _GROUP_DIGITS, keys.str.fullmatch(r"\d+")
        # `labels.group_column` may name either kind, so only `7` needs to say which it is.
        hashes = _hashed(keys.mask(short & bare, f"{kind} " + keys))
        common = (short & (bare | _is_own_count(keys))).to_numpy(bool)
        parts.append(pd.DataFrame({"position": keys.index, "hash": hashes, "common": common}))
    return pd.concat(parts, ignore_index=True)


def _is_own_count(keys: pd.Series) -> bool:
    """Whether the ids run from 1 under one prefix, as P001, P002 and so on do in any clinic."""
    parts = keys.drop_duplicates().str.extract(r"^(\D*)(\d{1,9})$")
    if len(parts) < 2 or parts.isna().any(axis=None) or parts[0].nunique() > 1:
        return False
    numbers = parts[1].astype(int)
    return bool(numbers.min() <= 1 and len(numbers) >= _FILLED_COUNT * numbers.max())


def _hashed(names: Iterable[str]) -> IdHashes:
    digests = (hashlib.sha256(name.encode()).digest()[:8] if name else b"" for name in names)
    return np.array([int.from_bytes(digest) for digest in digests], np.uint64)
