"""The errors that the final model is surest of, each beside its Grad-CAM."""

from typing import Any

import numpy as np
import pandas as pd

from data.images import encode
from data.selection import Selection
from ensemble.committee import Committee
from ensemble.decision import Decider
from ensemble.gradcam import beside_picture
from ensemble.metrics import Floats
from pipeline.frames import records
from pipeline.rendering import data_url


def confident_mistakes(
    cases: pd.DataFrame,
    images: Selection,
    mean: Floats,
    decider: Decider,
    committee: Committee,
    count: int,
) -> list[dict[str, Any]]:
    """At most one of each group."""
    calibrated, predicted = decider.decide(mean)
    table = cases[["image_id", "label", "group"]].reset_index(drop=True)
    table["predicted"] = np.array(decider.classes)[predicted]
    table["probability"] = calibrated[table.index, predicted]
    table = table[table["label"] != table["predicted"]].sort_values("probability", ascending=False)
    if (table := table.drop_duplicates("group").head(count)).empty:
        return []
    rows = table.index.to_numpy()
    maps = committee.heat_maps(images.take(rows), decider.leading_class(mean[rows]))
    pixels = images.take(rows).pixels()
    shown = pixels if maps is None else map(beside_picture, pixels, maps)
    table["picture"] = [
        data_url(encode(picture, "JPEG", quality=85), "image/jpeg") for picture in shown
    ]
    return records(table.drop(columns="group"))
