"""The errors that the final model is surest of, each beside its Grad-CAM."""

from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.pixels.images import encode
from lesionforge.data.pixels.selection import Selection
from lesionforge.ensemble.committee import Committee
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.gradcam import beside_picture
from lesionforge.ensemble.metrics import Floats
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.pages.rendering import data_url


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
    shown = pixels if maps is None else map(beside_picture, pixels, maps, strict=True)
    table["picture"] = [
        data_url(encode(picture, "JPEG", quality=85), "image/jpeg") for picture in shown
    ]
    return records(table.drop(columns="group"))
