"""How good the final model is, in a few plain sentences."""

import math

import pandas as pd

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.flags import FAULTS, UNLIKE, UNUSABLE
from lesionforge.ensemble.threshold import groups_needed
from lesionforge.pipeline.pages.rendering import exact_percent, figure, percent
from lesionforge.pipeline.report.assessment import Assessment

_DRAWN = "These images are drawn. The results show that the stages work, and nothing about skin."
_MANY_FLAGGED = 0.1


def sentences(result: Assessment, images: str) -> list[str]:
    overall = result.overall("balanced_accuracy")
    recall = result.final[result.final["measure"] == "recall"].dropna(subset="value")
    weakest = recall.loc[recall["value"].idxmin()]
    lines = [
        f"On {_images(overall.cases, images)}, the final model recognises on average "
        f"{percent(overall.value)} of a class's images (95% interval {_interval(overall)}). It is "
        f"weakest on {spelt_out(weakest.label)}: {percent(weakest.value)} of "
        f"{_images(weakest.cases)}.{_refusals(result)}"
    ]
    if len(result.malignancy) > 1 and len(result.roc):
        lines.append(_two_rules(result))
    return lines


def _two_rules(result: Assessment) -> str:
    whole, found, *_ = (row for _, row in result.malignancy.iterrows())
    named, called = (row for _, row in result.malignancy_calls.iterrows())
    return (
        "Whether a lesion is malignant is decided by a second rule, a threshold set beforehand for "
        f"a sensitivity of {_wanted(result.decider)}. It finds {percent(found.value)} of "
        f"{_images(found.cases, 'malignant')} ({_interval(found)}) and misses {called.missed:,}. "
        f"It raises a false alarm for {called.false_alarms:,} of "
        f"{_images(called.benign, 'benign')}. Going by the named class instead would miss "
        f"{named.missed:,}, with a false alarm for {named.false_alarms:,}. The AUC for malignancy "
        f"is {figure(whole.value)}."
    )


def warnings(result: Assessment, drawn: bool) -> list[str]:
    lines = [_DRAWN] if drawn else []
    return [*lines, *warnings_about_images(result), *threshold_warnings(result.decider)]


def warnings_about_images(result: Assessment) -> list[str]:
    lines = []
    if absent := [c for c, n in zip(result.classes, result.score.cases, strict=True) if not n]:
        lines.append(f"No image here is of {', '.join(absent)}; the averages leave that out.")
    if (share := (result.flagged == UNLIKE).mean()) > _MANY_FLAGGED:
        lines.append(f"{percent(share)} of these images are flagged as {UNLIKE}.")
    if (poor := result.flagged.isin(FAULTS)).mean() > _MANY_FLAGGED:
        causes = _causes(result.flagged[poor])
        lines.append(
            f"{percent(poor.mean())} of these images are flagged for their quality ({causes})."
        )
    return lines


def threshold_warnings(decider: Decider) -> list[str]:
    """Where the threshold cannot vouch for the sensitivity that was asked of it."""
    if decider.wanted_sensitivity is None:
        return []
    wanted, groups = _wanted(decider), decider.threshold_groups
    if groups is None:
        return [
            f"The malignancy threshold found {wanted} of the validation images, and can find fewer "
            "new ones. Continuing the run sets it for new lesions, without training."
        ]
    if groups >= (needed := groups_needed(decider.wanted_sensitivity)):
        return []
    enough = f"that takes {needed:,}" if math.isfinite(needed) else "no number is enough"
    return [
        f"Validation has too few malignant patients or lesions ({groups:,}) to set a threshold "
        f"that finds {wanted} of new ones: {enough}. The threshold is cautious, and vouches for "
        f"{100 * groups // (groups + 1)}% only."
    ]


def _refusals(result: Assessment) -> str:
    """It follows the headline figure wherever that is quoted."""
    if not result.refused.any():
        return ""
    return (
        f" It refuses {_images(int(result.refused.sum()))} as unusable "
        f"({_causes(result.flagged[result.refused])}). The figures score the answers that it "
        "withholds; with each refusal as a miss, it recognises on average "
        f"{percent(result.refusals['recall'].mean())}."
    )


def _causes(flags: pd.Series) -> str:
    counts = flags.str.removeprefix(UNUSABLE).value_counts()
    return ", ".join(f"{cause}: {count:,}" for cause, count in counts.items())


def _wanted(decider: Decider) -> str:
    return exact_percent(decider.wanted_sensitivity or 0)


def _images(count: float, kind: str = "") -> str:
    return " ".join(filter(None, [f"{count:,.0f}", kind, "image" if count == 1 else "images"]))


def _interval(row: pd.Series) -> str:
    return f"{percent(row.low)} to {percent(row.high)}"
