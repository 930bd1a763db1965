"""The verdict of the shortcut check: has an arm learnt to read an image's look, not its lesion?"""

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import CONTROL, UNBALANCED_ARM, sources_of
from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.ensemble.intervals import UNTESTED
from lesionforge.pipeline.pages.rendering import figure
from lesionforge.pipeline.report.words import step_name

SHORTCUT, NONE_FOUND = "shortcut", "none found"
_COLLAPSE = 0.3
"""Of sensitivity, beyond what the same look costs a model of real images alone."""


def shortcut_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each arm that adds images. Only the looks that it trained on count."""
    arms = list(table["arm"].unique()) if len(table) else []
    control = next((arm for arm in (CONTROL, UNBALANCED_ARM) if arm in arms), None)
    rows = []
    for arm in filter(sources_of, arms):
        own = table[table["way"].isin([source.look for source in sources_of(arm)])]
        if control:
            ours, theirs = (own[own["arm"] == a].reset_index() for a in (arm, control))
            rows.append((arm, *_verdict(ours, theirs, step_name(control))))
        else:
            rows.append((arm, UNTESTED, "No arm of real images alone was trained to compare with."))
    return pd.DataFrame(rows, columns=["arm", "verdict", "reason"])


def _verdict(ours: pd.DataFrame, theirs: pd.DataFrame, control: str) -> tuple[str, str]:
    further_fall = theirs["change"] - ours["change"]
    doubt = np.hypot(*((own["high"] - own["low"]).astype(float) / 2 for own in (ours, theirs)))
    if doubt.isna().all():
        return UNTESTED, "There are too few test images."
    collapsed = (further_fall > _COLLAPSE) & (further_fall > doubt)
    if not collapsed.any():
        return NONE_FOUND, f"No class clearly loses over {_COLLAPSE} more than under {control}."
    worst = ours.loc[further_fall[collapsed].idxmax()]
    return SHORTCUT, (
        f"When real images are only made to look like its added ones, its sensitivity for "
        f"{spelt_out(worst.label)} falls from {figure(worst.recall)} to "
        f"{figure(worst.recall + worst.change)}, far more than under {control}."
    )
