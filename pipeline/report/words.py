"""What a reader sees for each measure, rule, step and verdict: one name for one thing."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from lesionforge.data.balancing.sources import CONTROL, UNBALANCED_ARM, sources_of
from lesionforge.ensemble.intervals import HELPED, HURT, MIN_SEEDS, UNCLEAR, UNTESTED

MEASURE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "macro_auc": "macro AUC",
    "recall": "sensitivity",
    "sensitivity": "sensitivity",
    "precision": "precision",
    "specificity": "specificity",
    "f1": "F1",
    "auc": "AUC",
}
HOME = "test split"
MOST_PROBABLE, BALANCED_RULE = "most probable class", "balanced rule"
RULE_NAMES = {"most_probable": MOST_PROBABLE, "balanced": BALANCED_RULE}

UNBALANCED, BACKBONES, ENSEMBLE = "unbalanced", "backbones", "ensemble"
ALL_REPEATS, FINAL, METADATA = "all repeats", "final", "metadata"
PARTIAL_MEAN = "mean of "
_STEP_CAPTIONS = {
    UNBALANCED: "train on the data as it is",
    CONTROL: "repeat rare classes",
    BACKBONES: "train the final backbones",
    ENSEMBLE: "average the backbones",
    ALL_REPEATS: "average the repeats",
    FINAL: "calibrate and decide",
    METADATA: "add metadata",
}


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def step_name(arm: str) -> str:
    return UNBALANCED if arm == UNBALANCED_ARM else arm


def step_caption(step: str) -> str:
    """What a step does, for a reader who does not know its name."""
    if step.startswith(PARTIAL_MEAN):
        return f"average {step.removeprefix(PARTIAL_MEAN)} alone"
    return _STEP_CAPTIONS.get(step) or f"add {added_images(step)} images"


def added_images(arm: str) -> str:
    return " and ".join(source.adjective for source in sources_of(arm))


def reason(effect: Mapping[str, Any]) -> str:
    """Why a change got its verdict."""
    repeats = effect.get("seeds") or effect.get("draws")
    if effect["verdict"] in (HELPED, HURT):
        return f"clear over {repeats:.0f} repeats" if repeats else "clear"
    if effect["verdict"] == UNCLEAR:
        if effect["low"] <= 0 <= effect["high"]:
            return "the interval includes zero"
        return "could be chance among so many comparisons"
    if effect["verdict"] != UNTESTED:
        return ""
    return "too few cases" if pd.isna(effect["low"]) else f"fewer than {MIN_SEEDS} paired repeats"
