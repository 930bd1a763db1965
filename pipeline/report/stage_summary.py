"""What the stages did, in a few plain sentences, for the report and for the terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from lesionforge.data.balancing.sources import CONTROL, Arm, sources_of
from lesionforge.data.errors import examples
from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.ensemble.intervals import HELPED, HURT, MIN_SEEDS, UNTESTED
from lesionforge.ensemble.scoring import ALL_CLASSES
from lesionforge.pipeline.pages.rendering import figure, signed
from lesionforge.pipeline.report.comparisons import Comparisons
from lesionforge.pipeline.report.results import Results
from lesionforge.pipeline.report.shortcuts import SHORTCUT
from lesionforge.pipeline.report.steps import MAIN_MEASURE
from lesionforge.pipeline.report.words import (
    ENSEMBLE,
    FINAL,
    MEASURE_NAMES,
    METADATA,
    added_images,
    listed,
    step_caption,
    step_name,
)

_NAMED_EFFECTS = 3


def sentences(results: Results) -> list[str]:
    names = _step_names(results.files.by_arm)
    steps = results.steps[results.steps["step"].isin(names)].dropna(subset="control")
    if len({member.backbone for member in results.of("train")}) == 1:
        steps = steps[steps["step"] != ENSEMBLE]
    lines: list[str] = []
    unclear: list[str] = []
    untested: list[str] = []
    for step, rows in steps.groupby("step", sort=False):
        main = rows[rows["measure"] == MAIN_MEASURE].iloc[0]
        if effect := _clear_effects(rows):
            moved = f"Balanced accuracy moved by {signed(main.change)}."
            lines.append(f"{names[step].capitalize()} {effect}. {moved}")
        else:
            named = f"{names[step]} ({signed(main.change)})"
            (untested if main.verdict == UNTESTED else unclear).append(named)
    if unclear:
        lines.append(f"No clear difference in balanced accuracy came from {listed(unclear)}.")
    if untested:
        lines.append(
            f"Balanced accuracy changed with {listed(untested)}, "
            f"but a verdict needs {MIN_SEEDS} seeds."
        )
    return [*lines, _arm_sentence(results)]


def _step_names(arms: Iterable[Arm]) -> dict[str, str]:
    added = {arm: added_images(arm) for arm in arms}
    return {
        CONTROL: "repeating the rare classes' images",
        **{arm: f"adding {kinds} images" for arm, kinds in added.items() if kinds},
        ENSEMBLE: "averaging the backbones",
        METADATA: "adding the columns of metadata to the final model",
    }


def warnings(results: Results) -> list[str]:
    lines = []
    if results.files.flagged:
        lines.append(
            f"In {listed(list(results.files.flagged))}, the classes get transformed or generated "
            "images at different rates. The look of an image can then give its class away, so "
            "the comparison never chooses such an arm."
        )
    if len(found := results.shortcut_verdicts):
        lines += [
            f"The arm {row.arm} has learnt a shortcut: {row.reason}"
            for row in found[found["verdict"] == SHORTCUT].itertuples()
        ]
    from_random = results.models["weights"].str.contains("random")
    if names := list(results.models["backbone"][from_random].unique()):
        lines.append(f"Random starting weights, not pretrained ones, are in {examples(names, 6)}.")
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
    lines = [*text.splitlines(), "", f"Final model: {headline}."]
    for row in results.spread.itertuples():
        if (row.model, row.measure) == (ENSEMBLE, MAIN_MEASURE):
            lines.append(
                f"Over {row.repeats} repeats, on {row.split}: balanced accuracy "
                f"{figure(row.mean, 3)} ± {figure(row.sd, 3)}."
            )
    return lines


def _clear_effects(rows: pd.DataFrame) -> str:
    clauses = []
    for verdict in (HELPED, HURT):
        clear = rows[rows["verdict"] == verdict]
        what = [
            f"{spelt_out(row.label)} {MEASURE_NAMES[row.measure]}".strip()
            for row in clear.itertuples()
        ]
        if len(what) > _NAMED_EFFECTS + 1:
            what[_NAMED_EFFECTS:] = [f"{len(what) - _NAMED_EFFECTS} more measures"]
        clauses += [f"{verdict} {listed(what)}"] if what else []
    return ", and ".join(clauses)


def _arm_sentence(results: Results) -> str:
    arm = results.final_arm
    if arm != results.choice["arm"] or not results.of("compare"):
        why = "as the setting train.arms asks"
    elif arm != CONTROL:
        why = "which clearly beat plain resampling on validation"
        if "other_cameras_macro_auc" in results.arm_choice:
            why += " under changes of camera"
    elif len({member.seed for member in results.of("compare")}) < MIN_SEEDS:
        why = f"which only a comparison over {MIN_SEEDS} seeds could displace"
    else:
        why = "since no eligible arm clearly beat it on validation"
    generated = [source.name for source in sources_of(arm) if source.gated]
    uses = pd.concat(results.files.sets[arm])["source"].isin(generated).any()
    return (
        f"The final model trains on the arm {step_name(arm)} ({step_caption(step_name(arm))}), "
        f"{why}. "
        f"It uses {'' if uses else 'no '}generated images."
    )


def beside_the_paper(comparisons: Comparisons, paper: Mapping[str, Any]) -> list[str]:
    """For the terminal: what a paper's preset is run for."""
    if not paper["title"]:
        return []
    tables = [comparisons.scores, comparisons.paper]
    if len(arms := comparisons.trained_arms):
        by_class = arms[arms["label"] != ALL_CLASSES]
        tables.insert(
            1, by_class.pivot_table("value", "label", ["step", "measure"], sort=False).reset_index()
        )
    texts = [t.to_string(index=False, float_format="%.3f", na_rep="") for t in tables if len(t)]
    return [
        f"After: {paper['title']}. {paper['note']}".strip(),
        *(f"\n{text}" for text in texts),
        "",
    ]
