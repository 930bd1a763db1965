"""Drawing a few of the training images, as if there were no more."""

import numpy as np
import pandas as pd

from lesionforge.data.seeds import derive_rng


def fewer_images(
    training: pd.DataFrame, per_class: int, draw: int, starved: str = ""
) -> pd.DataFrame:
    """At most `per_class` images of each class, or of the class `starved` alone.

    A lesion or patient gives a second image only once each has given one. Within one draw, a
    larger set holds every smaller one.
    """
    shuffled = training.iloc[derive_rng("fewer", draw).permutation(len(training))]
    turn = shuffled.groupby(["label", "group"]).cumcount()
    ordered = shuffled.iloc[np.argsort(turn, kind="stable")]
    kept = ordered.groupby("label").cumcount() < per_class
    if starved:
        kept |= ordered["label"] != starved
    return ordered[kept].sort_index()
