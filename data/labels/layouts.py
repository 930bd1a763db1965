"""Published tables whose label could not be told from its name and its values alone."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

MALIGNANCY = {"0": "benign", "1": "malignant", "false": "benign", "true": "malignant"}
_PH2_CLASSES = {"0": "common nevus", "1": "atypical nevus", "2": "melanoma"}


def _malignancy(cell: str) -> str:
    return MALIGNANCY.get(cell.casefold(), cell)


def _heaviest(cell: str) -> str:
    """Of `{'Eczema': 0.6, 'Tinea': 0.4}`. A tie is no label."""
    try:
        weights = dict(ast.literal_eval(cell))
        leading = [name for name, weight in weights.items() if weight == max(weights.values())]
    except ValueError, SyntaxError, TypeError, RecursionError:
        return ""
    return str(leading[0]) if len(leading) == 1 else ""


@dataclass(frozen=True)
class Layout:
    """Known by the columns that it has. The last holds the label."""

    columns: tuple[str, ...]
    meaning: Callable[[str], str] = str


LAYOUTS = (
    Layout(("lesion_id", "image_id", "dx")),  # HAM10000
    Layout(("image_name", "patient_id", "target"), _malignancy),  # ISIC 2020
    Layout(("isic_id", "target"), _malignancy),  # ISIC 2024, Kaggle
    Layout(("isic_id", "malignant"), _malignancy),  # ISIC 2024
    Layout(("isic_id", "diagnosis_1")),  # ISIC Archive
    Layout(("img_id", "diagnostic")),  # PAD-UFES-20
    Layout(("ddi_file", "malignant"), _malignancy),  # DDI
    Layout(("case_id", "weighted_skin_condition_label"), _heaviest),  # SCIN
    Layout(("name", "colors", "clinical_diagnosis"), lambda c: _PH2_CLASSES.get(c, c)),  # PH2
)
REMAINDERS: dict[tuple[str, ...], str] = {("melanoma", "seborrheic_keratosis"): "nevus"}
"""ISIC 2017 has a column for every class but one."""
