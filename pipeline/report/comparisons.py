"""The trained models side by side: by arm, by variant, and against a paper's figures."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lesionforge.ensemble.intervals import paired_effect, verdicts
from lesionforge.ensemble.metrics import OVERALL_MEASURES
from lesionforge.ensemble.scoring import Draws
from lesionforge.pipeline.report.member_results import grouped
from lesionforge.pipeline.report.results import Results
from lesionforge.pipeline.report.steps import CLASS_MEASURES_COMPARED, MAIN_MEASURE, Step, effects
from lesionforge.pipeline.report.words import ENSEMBLE, step_name

PaperFigures = Mapping[str, Mapping[str, Mapping[str, float]]]
_OF_MALIGNANT = {
    "sensitivity": "recall",
    "specificity": "specificity",
    "precision": "precision",
    "f1": "f1",
}


@dataclass
class Comparisons:
    """Each model names its most probable class, and repeats are averaged."""

    results: Results
    paper_figures: PaperFigures

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("scores", "variants", "trained_arms", "paper")
        return {name: table for name in names if len(table := getattr(self, name))}

    @cached_property
    def scores(self) -> pd.DataFrame:
        decider, rows = self.results.test.decider, []
        two_sided = len(decider.classes) == 2 and decider.malignant
        seconds = self.results.models.groupby(["stage", "backbone", "variant", "arm"])[
            "seconds"
        ].mean()
        for (model, variant, arm), repeats in self._draws.items():
            row: dict[str, object] = {"model": model, "variant": variant, "arm": arm}
            row |= {name: self._value(repeats, name) for name in OVERALL_MEASURES}
            for name, measure in _OF_MALIGNANT.items() if two_sided else ():
                row[name] = self._value(repeats, measure, decider.malignant[0])
            rows.append(row | {"minutes": seconds.get(("train", model, variant, arm), np.nan) / 60})
        return pd.DataFrame(rows)

    @cached_property
    def variants(self) -> pd.DataFrame:
        """Each variant's balanced accuracy against that of the member as the settings have it."""
        rows, tested = [], []
        for (model, variant, arm), repeats in self._draws.items():
            if variant:
                ours, theirs = (
                    np.stack([draws[MAIN_MEASURE] for draws in part])
                    for part in (repeats, self._draws[model, "", arm])
                )
                tested.append(paired_effect(ours - theirs, self.results.score.groups))
                rows.append({"model": model, "variant": variant, "arm": arm} | asdict(tested[-1]))
        return pd.DataFrame(rows).assign(verdict=verdicts(tested))

    @cached_property
    def trained_arms(self) -> pd.DataFrame:
        """The ensemble of each arm against that of the first."""
        arms = {
            step_name(arm): d for (model, _, arm), d in self._draws.items() if model == ENSEMBLE
        }
        first = next(iter(arms))
        steps = [Step(name, None if name == first else first, d) for name, d in arms.items()]
        return effects(self.results.score, steps) if len(steps) > 1 else pd.DataFrame()

    @cached_property
    def paper(self) -> pd.DataFrame:
        rows = []
        for (model, variant, arm), repeats in self._draws.items():
            figures = {} if variant else self.paper_figures.get(model, {}).get(arm, {})
            for key, theirs in figures.items():
                label, _, name = key.rpartition(" ")
                known = label in self.results.classes and name in CLASS_MEASURES_COMPARED
                ours = (
                    self._value(repeats, name, label) if known or key in OVERALL_MEASURES else None
                )
                rows.append((model, arm, label, name, theirs, ours))
        return pd.DataFrame(rows, columns=["model", "arm", "label", "measure", "paper", "ours"])

    @cached_property
    def _draws(self) -> dict[tuple[str, str, str], list[Draws]]:
        results, draws = self.results, {}
        trained = [member for member in results.members if member.stage == "train"]
        for key, members in grouped(trained, lambda m: (m.backbone, m.variant, str(m.arm))).items():
            draws[key] = [results.draws[member] for member in members]
        for arm, repeats in results.ensemble_draws.items():
            draws[ENSEMBLE, "", arm] = repeats
        return draws

    def _value(self, repeats: list[Draws], name: str, label: str = "") -> float:
        cell = (0, self.results.classes.index(label)) if label else 0
        return float(np.mean([draws[name][cell] for draws in repeats]))
