"""What a model finds in some photos, and the rows that it answers with."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import decode_or_explain
from lesionforge.data.progress import OnDone, ignore_done
from lesionforge.data.sources.photos import Photo
from lesionforge.ensemble.flags import REFUSALS, Flags
from lesionforge.ensemble.metrics import Floats, Labels
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.settings.machine import cores

TWO_RULES = "the class is benign, but cancer is likely enough for a threshold set to miss few"
"""The `note` where the class is benign and the malignancy call is positive."""


@dataclass(frozen=True)
class Findings:
    outputs: Floats
    """(members, images, classes)."""
    strangeness: Floats
    faults: Flags

    @classmethod
    def of(cls, model: Model, images: Selection, on_done: OnDone = ignore_done) -> Findings:
        return cls(*model.look(images, on_done))

    @classmethod
    def joined(cls, parts: Sequence[Findings]) -> Findings:
        return cls(
            np.concatenate([part.outputs for part in parts], axis=1),
            np.concatenate([part.strangeness for part in parts]),
            np.concatenate([part.faults for part in parts]),
        )

    @property
    def mean(self) -> Floats:
        return self.outputs.mean(0)

    @property
    def usable(self) -> NDArray[np.bool_]:
        return ~np.isin(self.faults, REFUSALS)

    def by_case(self, cases: Labels) -> Findings:
        """For each of the numbered cases, the mean over its usable photos.

        A case is flagged only if its best photo is.
        """
        parts, usable = [], self.usable
        for rows in pd.Series(cases).groupby(cases).indices.values():
            rows = rows[usable[rows]] if usable[rows].any() else rows
            best = min(rows, key=lambda row: (self.faults[row] != "", self.strangeness[row]))
            outputs = self.outputs[:, rows].mean(1, keepdims=True)
            parts.append(Findings(outputs, self.strangeness[[best]], self.faults[[best]]))
        return Findings.joined(parts)

    def table(self, model: Model, facts: pd.DataFrame | None = None) -> pd.DataFrame:
        """`facts` has a row for each, for a model that also uses columns such as the age."""
        decider, outputs, threshold = model.decider, self.outputs, model.decider.threshold
        thresholds = np.full(len(self.faults), threshold or 0.0)
        if model.metadata and facts is not None:
            outputs, is_known = model.metadata.applied(outputs, facts, decider)
            thresholds[is_known] = model.metadata.threshold or 0.0
        mean = outputs.mean(0)
        flags = decider.flags(list(self.outputs), self.strangeness, self.faults)
        table = decider.table(mean).assign(flag=flags)
        if threshold is not None:
            table["malignancy"] = decider.malignancy(mean)
            table["above_threshold"] = above = table["malignancy"] >= thresholds
            table["note"] = np.where(
                above & ~table["predicted"].isin(decider.malignant), TWO_RULES, ""
            )
            if model.checks_photos:  # a type that can say "no call"
                table["above_threshold"] = above.astype("boolean")
        if not self.usable.all():
            table.loc[~self.usable, table.columns != "flag"] = np.nan
        return table


def decoded(photos: Sequence[Photo], size: int) -> tuple[Selection, dict[int, str]]:
    """The readable ones, in memory, and the problem of each other."""

    def decode(photo: Photo) -> tuple[Pixels, str]:
        return decode_or_explain(photo.name, lambda _: photo.read(), size)

    with ThreadPoolExecutor(min(len(photos), cores())) as pool:
        images, problems = zip(*pool.map(decode, photos), strict=True)
    readable = np.flatnonzero([not problem for problem in problems])
    bad = {row: problem for row, problem in enumerate(problems) if problem}
    return Selection.of(np.stack(images), readable), bad


def heat_pictures(model: Model, images: Selection, findings: Findings) -> dict[int, Pixels]:
    """Each usable photo beside its Grad-CAM map, by its position."""
    from lesionforge.ensemble.gradcam import beside_picture  # this needs torch

    if not len(rows := np.flatnonzero(findings.usable)):
        return {}
    images = images.take(rows)
    maps = model.committee.heat_maps(images, model.decider.leading_class(findings.mean[rows]))
    if maps is None:
        raise UserError("Grad-CAM needs a member that is a network, and this model has none.")
    return dict(
        zip(rows.tolist(), map(beside_picture, images.pixels(), maps, strict=True), strict=True)
    )
