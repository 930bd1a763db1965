"""Predictions as the ISIC challenges take them."""

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import full_name
from lesionforge.ensemble.decision import Decider

_OF_2018 = ("MEL", "NV", "BCC", "AKIEC", "BKL", "DF", "VASC")
_OF_2019 = ("MEL", "NV", "BCC", "AK", "BKL", "DF", "VASC", "SCC")


def submission_columns(decider: Decider) -> dict[str, str]:
    """The model's class for each of the challenge's. Empty for a challenge on malignancy alone."""
    ours = {full_name(name): name for name in decider.classes}
    for codes in (_OF_2018, _OF_2019):
        if set(map(full_name, codes)) == set(ours):
            return {code: ours[full_name(code)] for code in codes}
    if decider.threshold is None:
        raise UserError(
            f"The challenges take the classes of 2018 or 2019, or a malignancy score. This model "
            f"has {examples(decider.classes, 10)}, and no such score."
        )
    return {}


def as_submission(answers: pd.DataFrame, decider: Decider) -> pd.DataFrame:
    """Every image needs numbers, so an unusable photo gets the same one for every class."""
    if not (columns := submission_columns(decider)):
        base_rate = decider.malignancy(np.array([decider.calibration.training_mix]))[0]
        return pd.DataFrame(
            {"isic_id": answers["image_id"], "target": answers["malignancy"].fillna(base_rate)}
        )
    table = pd.DataFrame({code: answers[f"p_{name}"] for code, name in columns.items()})
    if decider.rule == "balanced":  # the challenge takes the largest, which must be our answer
        prior = dict(zip(decider.classes, decider.calibration.prior, strict=True))
        table /= [prior[name] for name in columns.values()]
    table = table.div(table.sum(axis=1), axis=0).fillna(1 / len(columns))
    table.insert(0, "image", answers["image_id"])
    return table.assign(UNK=0.0) if "SCC" in columns else table
