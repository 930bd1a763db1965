"""Patient and lesion ids in the names of files and folders, for data whose tables give none."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

_PATIENT = r"(?i)(?:^|[^a-z])(?P<id>(?:pat|patient|subj|subject)[ _-]?\d+)"
_ROBOFLOW = r"^(?P<id>.+)\.rf\.[0-9a-f]+$"
_FEWEST_GROUPS, _LARGEST_GROUP = 8, 0.1
_LEAST_GROUPED, _LEAST_AGREEING = 0.2, 0.95
_LEADING_WORDS = 4


@dataclass(frozen=True)
class NameIds:
    role: str
    """`patient` or `lesion`."""
    ids: pd.Series
    origin: str
    is_guess: bool = False


def ids_in_names(table: pd.DataFrame) -> NameIds | None:
    """`table` has `label` and `split`, by path."""
    paths = table.index.to_series()
    stems = paths.str.replace(r"^.*/|\.[^.]*$", "", regex=True)
    patients = paths.str.extract(_PATIENT, expand=False)
    if patients.notna().mean() >= 0.5 and patients.nunique() >= _FEWEST_GROUPS:
        return NameIds("patient", patients.fillna(""), "the patient's number in each path")
    if (originals := stems.str.extract(_ROBOFLOW, expand=False)).notna().any():
        # Two classes may each have had a `1.jpg`.
        ids = (table["label"] + " " + originals).fillna("")
        return NameIds("lesion", ids, "the original's name before .rf.", is_guess=True)
    for origin, ids in _guesses(paths, stems):
        if _could_be_lesions(ids, table):
            return NameIds("lesion", ids, origin, is_guess=True)
    return None


def _guesses(paths: pd.Series, stems: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    yield "the folder that each image lies in", paths.str.replace(r"/?[^/]*$", "", regex=True)
    for words in range(1, _LEADING_WORDS + 1):
        start = stems.str.replace(
            rf"^((?:[^ _(-]+[ _(-]+){{{words - 1}}}[^ _(-]+).*$", r"\1", regex=True
        )
        if start.str.contains(r"\d").all():
            yield "the start of each file's name", start


def _could_be_lesions(ids: pd.Series, table: pd.DataFrame) -> bool:
    """Small groups, each of one class and in one part, as chance would not give them."""
    sizes = ids.map(ids.value_counts())
    shared = table[sizes > 1].groupby(ids[sizes > 1])
    if shared.ngroups < _FEWEST_GROUPS or sizes.max() > max(6, _LARGEST_GROUP * len(ids)):
        return False
    return bool(
        (sizes > 1).mean() >= _LEAST_GROUPED
        and (shared["label"].nunique() == 1).mean() >= _LEAST_AGREEING
        and (shared["split"].nunique() == 1).all()
        and (ids.groupby(table["label"]).nunique() > 1).mean() > 0.5  # else they are the classes
    )
