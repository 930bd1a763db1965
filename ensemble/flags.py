"""The reasons to look at an answer again, or to give none."""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.str_]
"""One of `FLAGS` for each image."""

TOO_DARK, TOO_BRIGHT, FLAT, GREY, BLURRED = "too dark", "too bright", "flat", "grey", "blurred"
NOT_SKIN, DARK_RING, COLOUR_CAST = "not skin", "dark ring", "colour cast"
UNLIKE, DISAGREE = "unlike the training images", "members disagree"
UNUSABLE = "unusable: "

# Causes come before their effects: a black photo is also flat, and a flat one also blurred.
_GRAVE = (TOO_DARK, TOO_BRIGHT, FLAT, GREY, BLURRED)
REFUSALS = tuple(UNUSABLE + fault for fault in (*_GRAVE, NOT_SKIN))
"""These photos get no class and no malignancy call."""
FAULTS = (*_GRAVE, DARK_RING, COLOUR_CAST)
"""These keep their answer."""
FLAGS = ("", *REFUSALS, *FAULTS, UNLIKE, DISAGREE)
"""Of several that apply, an image gets the first."""
