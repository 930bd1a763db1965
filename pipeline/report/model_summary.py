"""How good the final model is, in a few plain sentences."""

import pandas as pd

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.ensemble.decision import UNLIKE
from lesionforge.pipeline.pages.rendering import figure, percent
from lesionforge.pipeline.report.assessment import Assessment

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
_DRAWN = "These images are drawn. The results show that the stages work, and nothing about skin."
_MANY_UNLIKE = 0.1


def sentences(result: Assessment, images: str) -> list[str]:
    overall = result.overall("balanced_accuracy")
    recall = result.final[result.final["measure"] == "recall"].dropna(subset="value")
    weakest = recall.loc[recall["value"].idxmin()]
    lines = [
        f"On {overall.cases:,.0f} {images} images, the final model recognises on average "
        f"{percent(overall.value)} of a class's images (95% interval {_interval(overall)}). It is "
        f"weakest on {spelt_out(weakest.label)}: {percent(weakest.value)} of {weakest.cases:,}."
    ]
    if len(result.malignancy) > 1 and len(result.roc):
        _, found, cleared, _ = (row for _, row in result.malignancy.iterrows())
        lines.append(
            f"Set beforehand to find {percent(result.decider.wanted_sensitivity)} of malignant "
            f"lesions, it finds {percent(found.value)} of {found.cases:,} ({_interval(found)}), "
            f"and raises a false alarm for {percent(1 - cleared.value)} of {cleared.cases:,} "
            f"benign ones. Its AUC for malignancy is {figure(result.malignancy['value'][0])}."
        )
    return lines


def warnings(result: Assessment, drawn: bool) -> list[str]:
    lines = [_DRAWN] if drawn else []
    if absent := [c for c, n in zip(result.classes, result.score.cases, strict=True) if not n]:
        lines.append(f"No image here is of {', '.join(absent)}; the averages leave that out.")
    if (share := (result.flagged == UNLIKE).mean()) > _MANY_UNLIKE:
        lines.append(f"{percent(share)} of these images are flagged as {UNLIKE}.")
    return lines


def _interval(row: pd.Series) -> str:
    return f"{percent(row.low)} to {percent(row.high)}"
