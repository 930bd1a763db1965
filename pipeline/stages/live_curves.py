"""The curves that the progress page draws, read from a training loop's state."""

import numpy as np
from torch import Tensor

from lesionforge.ensemble.finetune import CURVE_COLUMNS
from lesionforge.gan.losses import LOSSES
from lesionforge.nets.checkpoints import State

Curves = dict[str, list[tuple[float, float]]]
"""For each name, its steps and values."""

_POINTS = 50


def member_curves(state: State) -> Curves:
    if "log/step" not in state:  # the frozen phase
        return {}
    checks = state["log/curve"][:, [0, CURVE_COLUMNS.index("val_macro_auc")]]
    return {
        "training loss": _smoothed(state["log/losses"][: int(state["log/step"])]),
        "validation macro AUC": [(s, auc) for s, auc in checks.tolist() if np.isfinite(auc)],
    }


def gan_curves(state: State) -> Curves:
    losses = state["log/losses"][: int(state["log/step"])]
    return {f"{name} loss": _smoothed(own) for name, own in zip(LOSSES, losses.T, strict=True)}


def _smoothed(losses: Tensor) -> list[tuple[float, float]]:
    values = losses.float().cpu().numpy()
    parts = np.array_split(np.flatnonzero(np.isfinite(values)), _POINTS)
    return [(int(steps[-1]) + 1, float(values[steps].mean())) for steps in parts if len(steps)]
