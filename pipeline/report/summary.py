"""The results in a few plain sentences, for the top of the report and for the terminal."""

import pandas as pd

from data.settings import CONTROL
from ensemble.intervals import HELPED, HURT, MIN_SEEDS
from pipeline.rendering import figure, percent, signed
from pipeline.report.results import ENSEMBLE, FINAL, Results
from pipeline.report.steps import ALL_CLASSES

MEASURE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "macro_auc": "macro AUC",
    "recall": "recall",
    "precision": "precision",
    "specificity": "specificity",
    "f1": "F1",
    "auc": "AUC",
}
_STEP_NAMES = {
    CONTROL: "Repeating the rare classes' images",
    "bank": "Adding transformed images",
    "gan": "Adding generated images",
    "bank+gan": "Adding both kinds",
}


def sentences(results: Results) -> list[str]:
    final = results.final.set_index(["measure", "label"])
    overall = final.loc[("balanced_accuracy", ALL_CLASSES)]
    recall = final.loc["recall"].dropna(subset="value")
    weakest = recall["value"].idxmin()
    interval = f" (95% interval {percent(overall.low)} to {percent(overall.high)})"
    lines = [
        f"On {overall.cases:,.0f} test images, the final model recognises on average "
        f"{percent(overall.value)} of a class's images{'' if pd.isna(overall.low) else interval}. "
        f"It is weakest on {weakest}: {percent(recall['value'][weakest])} of "
        f"{recall['cases'][weakest]:,} images."
    ]
    steps = results.steps.dropna(subset="control")
    lines += [
        f"{_STEP_NAMES[name]} {_effect(rows)}"
        for name, rows in steps.groupby("step", sort=False)
        if name in _STEP_NAMES
    ]
    if len({member.backbone for member in results.of("train")}) > 1:
        lines.append(f"Averaging the backbones {_effect(steps[steps['step'] == ENSEMBLE])}")
    return [*lines, _arm_sentence(results)]


def warnings(results: Results) -> list[str]:
    lines = []
    if results.flagged:
        lines.append(
            f"In {' and '.join(results.flagged)}, the bank fills in for classes with too few kept "
            "samples. Looking generated can then give the class away, so the comparison "
            "never chooses such an arm."
        )
    if untested := [c for c, n in zip(results.classes, results.score.cases, strict=True) if not n]:
        lines.append(f"The test split has no {', '.join(untested)}; the averages leave that out.")
    if (results.models["weights"] == "random").any():
        lines.append("Some models started from random weights, not from pretrained ones.")
    return lines


def terminal_table(results: Results) -> list[str]:
    recall = results.steps[results.steps["measure"].isin(["recall", "balanced_accuracy"])]
    table = recall.replace({"label": {ALL_CLASSES: "(mean)"}}).pivot(
        index="label", columns="step", values="value"
    )
    table = table.loc[[*results.classes, "(mean)"], recall["step"].unique()]
    text = table.rename_axis(index=None, columns="Test recall").map(figure).to_string()
    final = results.steps[
        (results.steps["step"] == FINAL) & (results.steps["label"] == ALL_CLASSES)
    ]
    headline = ", ".join(
        f"{MEASURE_NAMES[r.measure]} {figure(r.value, 3)}" for r in final.itertuples()
    )
    return [*text.splitlines(), "", f"Final model: {headline}."]


def _effect(rows: pd.DataFrame) -> str:
    change = signed(rows["change"][rows["measure"] == "balanced_accuracy"].iloc[0])
    if rows["seeds"].max() < MIN_SEEDS:
        return f"changed balanced accuracy by {change}; a verdict would need {MIN_SEEDS} seeds."
    clauses = []
    for verdict in (HELPED, HURT):
        clear = rows[rows["verdict"] == verdict]
        what = [f"{row.label} {MEASURE_NAMES[row.measure]}".strip() for row in clear.itertuples()]
        more = f" and {len(what) - 4} more" if len(what) > 4 else ""
        clauses += [f"{verdict} {', '.join(what[:4])}{more}"] if what else []
    return (
        f"{', and '.join(clauses) or 'had no clear effect'}. Balanced accuracy moved by {change}."
    )


def _arm_sentence(results: Results) -> str:
    arm = results.final_arm
    if arm != results.choice["arm"] or not results.of("compare"):
        why = "as the settings ask"
    elif arm != CONTROL:
        why = "which clearly beat plain resampling on validation"
    elif len(results.of("compare", arm)) < MIN_SEEDS:
        why = f"which only a comparison over {MIN_SEEDS} seeds could displace"
    else:
        why = "since no eligible arm clearly beat it on validation"
    uses = (results.sets[arm]["source"] == "gan").any()
    return (
        f"The final model trains on the arm {arm}, {why}. "
        f"It uses {'' if uses else 'no '}generated images."
    )
