"""The errors that the final model is surest of, each beside its Grad-CAM."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from data.images import encode
from data.selection import Selection
from ensemble.classifier import Classifier
from ensemble.decision import Decider
from ensemble.gradcam import beside_picture, heat_maps
from ensemble.metrics import Floats
from pipeline.frames import records
from pipeline.rendering import data_url


def confident_mistakes(
    cases: pd.DataFrame,
    images: Selection,
    mean: Floats,
    decider: Decider,
    members: Iterable[Classifier],
    count: int,
) -> list[dict[str, Any]]:
    """At most one of each group. `members` is only read if there is something to picture."""
    calibrated, predicted = decider.decide(mean)
    table = cases[["image_id", "label", "group"]].reset_index(drop=True)
    table["predicted"] = np.array(decider.classes)[predicted]
    table["probability"] = calibrated[table.index, predicted]
    table = table[table["label"] != table["predicted"]].sort_values("probability", ascending=False)
    if (table := table.drop_duplicates("group").head(count)).empty:
        return []
    rows = table.index.to_numpy()
    maps = heat_maps(members, images.take(rows), decider.leading_class(mean[rows]))
    ((_, pixels),) = images.take(rows).by_pool()
    table["picture"] = [
        data_url(encode(beside_picture(picture, heat), "JPEG", quality=85), "image/jpeg")
        for picture, heat in zip(pixels, maps, strict=True)
    ]
    return records(table.drop(columns="group"))
