"""Writes `review.html`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.pixels.images import Pixels, encode, sheet
from lesionforge.data.pixels.selection import Selection
from lesionforge.nets.batches import load_resized
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.pages.rendering import data_url, render

_SHOWN = [
    *("image_id", "label", "class_probability", "realism", "copy_distance", "problem", "picked"),
    *("nearest_image_id", "nearest_label", "nearest_row", "orientation"),
]


@dataclass(frozen=True)
class History:
    """A generator's training: the score of each snapshot, and its samples by class."""

    snapshots: pd.DataFrame
    sheets: Pixels

    def shown(self) -> list[dict[str, Any]]:
        best = self.snapshots.index == self.snapshots["kid"].argmin()
        pictures = [_url(sheet(samples_by_class)) for samples_by_class in self.sheets]
        return records(self.snapshots.assign(kept=best, sheet=pictures))


def write_review_page(
    path: Path,
    samples: pd.DataFrame,
    verdicts: pd.DataFrame,
    generated: Pixels,
    real_pool: Pixels,
    applied: list[dict[str, str]],
    history: History | None,
    drawn: bool,
) -> None:
    rows = np.unique(samples["nearest_row"])
    # At the samples' own size: the fair comparison, and the least of a patient that will do.
    real = load_resized(Selection.of(real_pool, rows), generated.shape[1])
    render(
        "review.html",
        path,
        drawn=drawn,
        verdicts=records(verdicts),
        snapshots=history.shown() if history else [],
        data={
            "generator": samples["generator"].iloc[0],
            "classes": records(verdicts[["label", "verdict"]]),
            "samples": records(samples[_SHOWN].round(3)),
            "pictures": [_url(image) for image in generated],
            "real": dict(
                zip(rows.tolist(), map(_url, real.permute(0, 2, 3, 1).numpy()), strict=True)
            ),
            "applied": applied,
        },
    )


def _url(image: Pixels) -> str:
    return data_url(encode(image, "JPEG", quality=92, subsampling=0), "image/jpeg")
