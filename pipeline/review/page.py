"""Writes `review.html`."""

import numpy as np

from data.images import Pixels, encode, sheet
from data.selection import Selection
from data.store import open_pool
from nets.batches import load_resized
from pipeline.frames import read_frame, records
from pipeline.rendering import data_url, render
from pipeline.storage import read_json
from pipeline.tasks import Job

_SHOWN = [
    *("image_id", "label", "class_probability", "realism", "copy_distance", "problem", "picked"),
    *("nearest_image_id", "nearest_label", "nearest_row", "orientation"),
]


def write_page(job: Job, drawn: bool) -> None:
    samples, generated = read_frame(job.inputs["scores"]), open_pool(job.inputs["gan"])
    rows = np.unique(samples["nearest_row"])
    # At the samples' own size: the fair comparison, and the least of a patient that will do.
    real = load_resized(Selection.of(open_pool(job.inputs["real"]), rows), generated.shape[1])
    snapshots = read_frame(job.inputs["snapshots"])
    sheets = np.load(job.inputs["sheets"])
    verdicts = read_frame(job.inputs["verdicts"])
    render(
        "review.html",
        job.public("review.html"),
        drawn=drawn,
        verdicts=records(verdicts),
        snapshots=records(snapshots.assign(kept=snapshots.index == snapshots["kid"].argmin())),
        sheets=[_url(sheet(samples_by_class)) for samples_by_class in sheets],
        data={
            "generator": samples["generator"].iloc[0],
            "classes": records(verdicts[["label", "verdict"]]),
            "samples": records(samples[_SHOWN].round(3)),
            "pictures": [_url(image) for image in generated],
            "real": dict(
                zip(rows.tolist(), map(_url, real.permute(0, 2, 3, 1).numpy()), strict=True)
            ),
            "applied": read_json(job.inputs["decided"]),
        },
    )


def _url(image: Pixels) -> str:
    return data_url(encode(image, "JPEG", quality=92, subsampling=0), "image/jpeg")
