"""Writes `review.html`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.data.pixels.images import Pixels, encode, sheet
from lesionforge.data.pixels.selection import Selection
from lesionforge.gan.selection import HELD_OUT_COPY
from lesionforge.nets.batches import load_resized
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.pages.rendering import data_url, render

_SHOWN = [
    *("image_id", "label", "class_probability", "realism", "copy_distance", "problem", "picked"),
    *("nearest_image_id", "nearest_label", "nearest_row", "orientation", "file"),
]
_MOST_PIXELS = 160 * 160 * 2000  # of all samples, so that a browser can still open the page
_SMALLEST_SHRUNK_SIDE = 128
_PAIRS, _PAIR_SIDE = 28, 128


def write_review_page(
    path: Path,
    samples: dict[str, Any],
    verdicts: pd.DataFrame,
    decisions: dict[str, Any],
    **sections: Any,
) -> None:
    verdicts = verdicts.assign(name=verdicts["label"].map(spelt_out))
    data = samples | decisions | {"classes": records(verdicts[["label", "name", "verdict"]])}
    render("review.html", path, verdicts=records(verdicts), data=data, **sections)


def samples_of(samples: pd.DataFrame, generated: Pixels, real: Pixels) -> dict[str, Any]:
    """The samples, their pictures and their nearest real images, for the page's script."""
    side = max(_SMALLEST_SHRUNK_SIDE, round((_MOST_PIXELS / len(samples)) ** 0.5))
    side, rows = min(side, generated.shape[1]), np.unique(samples["nearest_row"])
    shown = samples.filter(_SHOWN).round(3).assign(barred=samples["problem"] == HELD_OUT_COPY)
    return {
        "generator": samples["generator"].iloc[0],
        "samples": records(shown.assign(nearest_name=samples["nearest_label"].map(spelt_out))),
        "pictures": _urls(generated, samples["row"], side),
        # At the samples' own size: the fair comparison, and the least of a patient that will do.
        "real": dict(zip(rows.tolist(), _urls(real, rows, side), strict=True)),
    }


def over_training(snapshots: pd.DataFrame, sheets: Pixels) -> list[dict[str, Any]]:
    """The score of each of a generator's snapshots, and its samples by class."""
    best = snapshots.index == snapshots["kid"].argmin()
    pictures = [_url(sheet(samples_by_class)) for samples_by_class in sheets]
    return records(snapshots.assign(kept=best, sheet=pictures))


def beside_parents(
    made: pd.DataFrame, pool: Pixels, training: pd.DataFrame, real: Pixels
) -> list[dict[str, Any]]:
    """A few transformed images of each class, each with the real one that it was made from."""
    made = made.sample(frac=1, random_state=0)
    by_turns = np.argsort(made.groupby("label").cumcount(), kind="stable")
    shown = made.iloc[by_turns[:_PAIRS]].sort_values("label", kind="stable")
    parents = shown["parent"].map(training.set_index("image_id")["row"])
    side = min(_PAIR_SIDE, pool.shape[1])
    pictures = {"picture": _urls(pool, shown["row"], side), "real": _urls(real, parents, side)}
    return records(shown[["parent"]].assign(name=shown["label"].map(spelt_out), **pictures))


def _urls(pool: Pixels, rows: Any, side: int) -> list[str]:
    chunks = Selection.of(pool, np.asarray(rows, np.intp)).chunks(256)
    resized = (load_resized(chunk, side).permute(0, 2, 3, 1).numpy() for chunk in chunks)
    return [_url(image) for images in resized for image in images]


def _url(image: Pixels) -> str:
    return data_url(encode(image, "JPEG", quality=92, subsampling=0), "image/jpeg")
