"""When a photo is poor enough for a flag, and when it is unusable. Training images set both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lesionforge.ensemble import flags

_REFUSED_SHARE = 0.6


@dataclass(frozen=True)
class _Check:
    """Its limits are shares of what the `poorest` of the training images measure."""

    fault: str
    flagged_share: float = 0
    """0: never a flag alone."""
    usable_from: float = 0
    """No photo is refused above this, or a few very alike training images would refuse the good
    photos of other clinics. 0: never a refusal."""
    poorest: float = 0.01


_CHECKS = {
    "light": _Check(flags.TOO_DARK, 0.85, usable_from=0.3),
    "unclipped": _Check(flags.TOO_BRIGHT, 0.85, usable_from=0.45),
    "contrast": _Check(flags.FLAT, 0.5, usable_from=0.01),
    "colour": _Check(flags.GREY, 0.4, usable_from=0.025),
    "sharpness": _Check(flags.BLURRED, 0.8, usable_from=0.1),
    "coarse_sharpness": _Check(flags.BLURRED, 0.8, usable_from=0.16),
    "detail": _Check(flags.BLURRED, 0.7, usable_from=0.008),
    "likeness": _Check(flags.NOT_SKIN, usable_from=0.1),
    # Training sets often hold a few of these two: too few for the members to learn from.
    "lit_rim": _Check(flags.DARK_RING, 0.95, poorest=0.03),
    "blue_to_green": _Check(flags.COLOUR_CAST, 0.995, poorest=0.02),
    "green_to_blue": _Check(flags.COLOUR_CAST, 0.92),
    "red_to_green": _Check(flags.COLOUR_CAST, 0.92),
    "green_to_red": _Check(flags.COLOUR_CAST, 0.92),
}


@dataclass(frozen=True)
class PhotoLimits:
    flagged_below: dict[str, float]
    refused_below: dict[str, float]

    @classmethod
    def fit(cls, training: Mapping[str, Tensor]) -> PhotoLimits:
        flagged, refused = {}, {}
        for name, check in _CHECKS.items():
            poorest = float(training[name].quantile(check.poorest, interpolation="lower"))
            if check.flagged_share:
                flagged[name] = check.flagged_share * poorest
            if check.usable_from:
                refused[name] = min(_REFUSED_SHARE * poorest, check.usable_from)
        return cls(flagged, refused)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any] | None) -> PhotoLimits | None:
        """`None` for a model that does not check photos."""
        return cls(**fields) if fields else None

    def faults(self, measures: Mapping[str, Tensor]) -> Tensor:
        """For each image, the place in `FLAGS` of its first fault. 0 for a good photo."""
        found = [
            (flags.FLAGS.index(prefix + _CHECKS[name].fault), measures[name] < limit)
            for prefix, limits in (("", self.flagged_below), (flags.UNUSABLE, self.refused_below))
            for name, limit in limits.items()
        ]
        places = torch.zeros_like(measures["light"], dtype=torch.int64)
        for place, applies in sorted(found, key=lambda pair: pair[0], reverse=True):
            places = torch.where(applies, place, places)
        return places
