"""What a model can tell of photos before its members look at them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import OnDone, ignore_done
from lesionforge.ensemble.flags import FLAGS, Flags
from lesionforge.ensemble.metrics import Floats
from lesionforge.ensemble.novelty import Novelty
from lesionforge.ensemble.photo_limits import PhotoLimits
from lesionforge.ensemble.photo_measures import measure_photos

_PIXELS_AT_ONCE = 8 * 224 * 224  # small batches stay in a CPU's cache


@dataclass(frozen=True)
class Inspector:
    novelty: Novelty
    limits: PhotoLimits | None = None

    def __call__(self, images: Selection, on_done: OnDone = ignore_done) -> tuple[Floats, Flags]:
        """How strange each image is, and its fault as a photo. They come from one pool."""
        strangeness, places = [], []
        for chunk in images.chunks(4096):
            features = self.novelty.features(chunk)
            strangeness.append(self.novelty.strangeness(features))
            if self.limits:
                places.append(self.limits.faults(self.measures(chunk, features)))
            else:
                places.append(torch.zeros(len(chunk), dtype=torch.int64))
            on_done(len(chunk))
        return torch.cat(strangeness).numpy(), np.array(FLAGS)[torch.cat(places).numpy()]

    def fit_limits(self, training: Selection) -> PhotoLimits:
        return PhotoLimits.fit(self.measures(training, self.novelty.features(training)))

    def measures(self, images: Selection, features: Tensor) -> dict[str, Tensor]:
        side = images.take(slice(1)).pixels().shape[1]
        chunks = images.chunks(max(1, _PIXELS_AT_ONCE // side**2))
        parts = [measure_photos(torch.from_numpy(chunk.pixels())) for chunk in chunks]
        measures = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        return measures | {"likeness": self.novelty.likeness(features)}
