"""`lesionforge sweep`: from how few training images each source pays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from lesionforge.data.balancing.sources import CONTROL, sources_of
from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import find_classes
from lesionforge.ensemble.calibration import average
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.scoring import Scorer
from lesionforge.pipeline.commands.output_folders import new_folder, require_free
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.frames import classes_of, group_numbers, label_numbers, read_frame
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.plan.sweep_plan import TEST, Draw, Trial, trials
from lesionforge.pipeline.plan.whole_plan import Plan
from lesionforge.pipeline.report.member_results import uncalibrated
from lesionforge.pipeline.report.sweep import MEASURES, Scored, write_sweep
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.runs.side_work import done_beside, open_with_changes, require_done

_TABLES = ("balance", "bank", "gan", "gate", "augment", "compare", "train")
_MOST_REPEATS = 1000


@dataclass(frozen=True)
class _Set:
    merge: dict[str, str]
    score: Scorer


def sweep(
    run_folder: AnyPath,
    per_class: Sequence[int],
    out: AnyPath,
    starved: str | None = None,
    draws: int = 5,
    seeds: int = 1,
    ensemble: bool = False,
    assignments: Sequence[str] = (),
    scheduler: str | None = None,
) -> list[str]:
    """Writes `sweep.csv` and `report.html`, and returns the findings."""
    run, sizes = (
        open_with_changes(as_path(run_folder), assignments, _TABLES),
        sorted(set(per_class)),
    )
    _check(run, sizes, draws, seeds)
    run.config.refuse_inside_data(as_path(out))
    require_free(as_path(out))
    plan = run.plan()
    require_done(run, plan.data.split)
    counts = read_frame(run.cache.path(plan.first_fold.fold.train))["label"].value_counts()
    starved = find_classes([starved], sorted(counts.index), "--class")[0] if starved else ""
    cut = counts[[starved]] if starved else counts
    if len(too_many := [size for size in sizes if size >= cut.max()]) > 1:
        raise UserError(
            f"No class to cut down has over {cut.max():,} training images, so the sizes "
            f"{too_many[0]} and {too_many[1]} would be the same. Give smaller ones."
        )

    planned: list[Trial] = []
    for size, number in product(sizes, range(draws)):
        images = int(counts.sum() - cut.sum() + cut.clip(upper=size).sum())
        draw = Draw(size, number, images, [number * seeds + n for n in range(seeds)], starved)
        planned += trials(plan, run.config, draw, ensemble, run.folder.decisions)
    goals = [output.task for trial in planned for own in trial.outputs.values() for output in own]
    with done_beside(run, goals, scheduler), new_folder(as_path(out)) as folder:
        sets = _sets(run, plan, sorted(counts.index))
        scored = [result for trial in planned for result in _scored(run, trial, sets)]
        config = run.config
        facts = {
            "starved": starved,
            "draws": draws,
            "drawn": not config.data,
            "backbones": config.train.backbones if ensemble else [config.compare.recipe.model],
            "notes": (notes := _notes(run, cut, sizes[-1])),
        }
        found = write_sweep(folder, scored, {name: own.score for name, own in sets.items()}, facts)
    return [*notes, *found]


def _check(run: Run, sizes: Sequence[int], draws: int, seeds: int) -> None:
    if not sizes or min(*sizes, draws, seeds) < 1:
        raise UserError("The sizes, the draws and the seeds must each be at least 1.")
    if len(sizes) * draws * seeds > _MOST_REPEATS:
        raise UserError(f"Sizes times draws times seeds must not exceed {_MOST_REPEATS:,}.")
    if run.config.compare.arms == [CONTROL]:
        raise UserError("A sweep needs two arms. Add one, as in --set compare.arms=bank.")


def _notes(run: Run, cut: pd.Series, largest: int) -> list[str]:
    notes = []
    if few := [f"{name} ({count:,})" for name, count in cut[cut < largest].items()]:
        notes.append(f"A class keeps all its images where it has too few: {examples(few, 10)}.")
    if run.config.synthetic:
        notes.append("Imported images have no arm here, since their generator cannot be refitted.")
    return notes


def _sets(run: Run, plan: Plan, classes: list[str]) -> dict[str, _Set]:
    tables = {TEST: (plan.data.split["test.json"], dict[str, str]())}
    for own in plan.results.outside:
        merge = read_json(run.cache.path(own.screened["findings.json"]))["classes"]
        tables[own.name] = own.screened["cases.json"], merge
    sets = {}
    for name, (table, merge) in tables.items():
        cases = read_frame(run.cache.path(table))
        reported = sorted({merge.get(label, label) for label in classes})
        score = Scorer(reported, label_numbers(cases, reported), group_numbers(cases))
        sets[name] = _Set(merge, score)
    return sets


def _scored(run: Run, trial: Trial, sets: dict[str, _Set]) -> Iterator[Scored]:
    table = read_frame(run.cache.path(trial.training_set))
    generated = [source.name for source in sources_of(trial.arm) if source.gated]
    share = table[table["source"].isin(generated)][["weight", "late_weight"]].sum().mean()
    for name, outputs in trial.outputs.items():
        decider = Decider(
            classes_of(table), uncalibrated([table]), "balanced", merge=sets[name].merge
        )
        mean = average([np.load(run.cache.path(output)) for output in outputs])
        measures = sets[name].score(*decider.decide(mean))
        kept = {measure: measures[measure] for measure in MEASURES}
        yield Scored(
            trial.draw.per_class, trial.draw.number, trial.arm, trial.seed, name, kept, share
        )
