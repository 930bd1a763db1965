"""A threshold on the malignancy score that keeps its sensitivity on new lesions.

The score that finds 95% of the lesions at hand finds fewer new ones. So a new lesion is counted in
as one more, and as missed: conformal risk control. With one photo a lesion, that gives the k-th
lowest of n scores, for k = floor((n + 1) * (1 - sensitivity)).
"""

import math

import numpy as np

from lesionforge.ensemble.metrics import Floats, Labels

_ROUNDING = 1e-9  # 20 * (1 - 0.95) must count as 1


def groups_needed(sensitivity: float) -> float:
    """Even the lowest of n scores finds only n of n + 1 new cases. Infinite for all of them."""
    if sensitivity == 1:
        return math.inf
    return max(1, math.ceil((1 - _ROUNDING) / (1 - sensitivity)) - 1)


def highest_threshold(scores: Floats, groups: Labels, sensitivity: float) -> float:
    """For malignant images and their patients or lesions. With too few, the lowest score."""
    _, group, photos = np.unique(groups, return_inverse=True, return_counts=True)
    may_miss = (len(photos) + 1) * (1 - sensitivity) - 1
    order = np.argsort(scores)
    # In groups. The report counts images, so the share must hold when they count alike too.
    by_group = np.cumsum(1 / photos[group[order]])
    by_image = np.arange(1, len(scores) + 1) / photos.mean()
    missed = np.count_nonzero(np.maximum(by_group, by_image) <= may_miss + _ROUNDING)
    return float(scores[order[min(int(missed), len(scores) - 1)]])
