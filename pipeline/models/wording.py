"""The rows of `predict` as sentences, for a terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.ensemble.decision import Decider
from lesionforge.pipeline.pages.rendering import percent

_SHOWN_CLASSES = 3


def in_words(table: pd.DataFrame, decider: Decider) -> str:
    return "".join("\n  ".join(_lines(row, decider)) + "\n" for row in table.to_dict("records"))


def _lines(row: Mapping[Any, Any], decider: Decider) -> list[str]:
    name = next(iter(row.values()))
    if pd.isna(row["predicted"]):
        return [f"{name}: no answer, {row['flag']}"]
    likeliest = sorted(decider.classes, key=lambda each: -row[f"p_{each}"])[:_SHOWN_CLASSES]
    lines = [
        f"{name}: {spelt_out(row['predicted'])}",
        "Probabilities: " + ", ".join(f"{each} {percent(row[f'p_{each}'])}" for each in likeliest),
    ]
    if row["predicted"] != likeliest[0]:
        lines.append(
            "The class is the likeliest for how common it is, so that rare ones are found."
        )
    if "malignancy" in row:
        side, note = "above" if row["above_threshold"] else "below", row["note"]
        lines.append(
            f"Malignancy: {percent(row['malignancy'])}, {side} the threshold{note and f'; {note}'}"
        )
    return lines + ([f"Look again: {row['flag']}"] if row["flag"] else [])
