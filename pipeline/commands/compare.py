"""`lesionforge compare`: two runs on the test images that they share."""

import json

import pandas as pd

from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.data.labels.tables import write_for_users
from lesionforge.ensemble.intervals import MIN_SEEDS
from lesionforge.ensemble.scoring import ALL_CLASSES, Scorer
from lesionforge.pipeline.commands.output_folders import new_folder
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.frames import group_numbers, label_numbers, records
from lesionforge.pipeline.pages.rendering import figure, render, signed
from lesionforge.pipeline.report.steps import Step, effects
from lesionforge.pipeline.report.words import MEASURE_NAMES, reason
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.runs.tested import Tested, shared_cases
from lesionforge.pipeline.settings.resolve import flatten

_COLUMNS = ["label", "measure", "a", "b", "change", "low", "high", "p_value", "seeds", "verdict"]


def compare(run_a: AnyPath, run_b: AnyPath, out: AnyPath) -> list[str]:
    """Writes `compare.csv`, `settings.csv` and `report.html`, and returns the findings."""
    runs = [Run.open(as_path(path)) for path in (run_a, run_b)]
    for run in runs:
        run.config.refuse_inside_data(as_path(out))
    first, second = map(Tested.of, runs)
    cases, left_out = shared_cases(first, second)
    table, settings = _differences(first, second, cases), _differing_settings(*runs)
    summary = [
        f"Compared on {len(cases):,} test images of {cases['group'].nunique():,} patients or "
        f"lesions, which neither run has seen. A has {len(first.cases):,} test images, and B "
        f"{len(second.cases):,}.",
        *left_out,
        *_on_repeats(len(first.repeats), len(second.repeats)),
        *(
            f"In {MEASURE_NAMES[row.measure]}, A has {figure(row.a, 3)} and B {figure(row.b, 3)}: "
            f"{signed(row.change, 3)} ({signed(row.low, 3)} to {signed(row.high, 3)}), "
            f"{row.verdict}."
            for row in table[table["label"] == ALL_CLASSES].itertuples()
        ),
    ]
    with new_folder(as_path(out)) as folder:
        write_for_users(table, folder / "compare.csv")
        write_for_users(settings, folder / "settings.csv")
        render(
            "compare.html",
            folder / "report.html",
            runs=[run.folder.path.name for run in runs],
            rules=[tested.decider.rule for tested in (first, second)],
            drawn=not all(run.config.data for run in runs),
            summary=summary,
            rows=records(table.assign(name=table["label"].map(spelt_out))),
            images=cases["label"].value_counts().to_dict(),
            settings=records(settings),
            names=MEASURE_NAMES,
            reason=reason,
        )
    return summary


def _differences(first: Tested, second: Tested, cases: pd.DataFrame) -> pd.DataFrame:
    classes, repeats = first.decider.classes, min(len(first.repeats), len(second.repeats))
    score = Scorer(classes, label_numbers(cases, classes), group_numbers(cases))
    steps = []
    for name, control, run in [("a", None, first), ("b", "a", second)]:
        means = [mean[cases[f"position_{name}"]] for mean in run.repeats[:repeats]]
        steps.append(Step(name, control, [score(*run.decider.decide(mean)) for mean in means]))
    by_run = dict(list(effects(score, steps).groupby("step")))
    return by_run["b"].assign(a=by_run["a"]["value"].to_numpy(), b=by_run["b"]["value"])[_COLUMNS]


def _on_repeats(*counts: int) -> list[str]:
    lines = []
    if len(set(counts)) > 1:
        lines.append(
            f"The runs differ in their seeds or folds, so each counts its first {min(counts)}."
        )
    if min(counts) < MIN_SEEDS:
        lines.append(
            f"Another seed alone moves these scores, so a verdict needs {MIN_SEEDS} in each run: "
            "--set seeds=0,1,2."
        )
    return lines


def _differing_settings(*runs: Run) -> pd.DataFrame:
    """As they were used, after fitting them to the size of the data."""
    dumps = (run.plan().config.model_dump(mode="json", exclude={"small_data"}) for run in runs)
    first, second = (
        {key: json.dumps(value, ensure_ascii=False) for key, value in flatten(dump)}
        for dump in dumps
    )
    rows = [(key, first.get(key, ""), second.get(key, "")) for key in first | second]
    return pd.DataFrame([row for row in rows if row[1] != row[2]], columns=["setting", "a", "b"])
