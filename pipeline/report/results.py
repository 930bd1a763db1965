"""The numbers on a run's stages and members, as tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from lesionforge.data.balancing.sources import Arm, source_names
from lesionforge.data.balancing.training_sets import class_mix, source_shares
from lesionforge.data.settings import SPLITS
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.metrics import OVERALL_MEASURES, Floats, Labels, measure
from lesionforge.ensemble.scoring import Draws
from lesionforge.pipeline.engine.frames import label_numbers, read_frame
from lesionforge.pipeline.engine.storage import read_json
from lesionforge.pipeline.report.member_results import grouped
from lesionforge.pipeline.report.shortcuts import shortcut_verdicts
from lesionforge.pipeline.report.step_scores import StepScores
from lesionforge.pipeline.report.steps import effects
from lesionforge.pipeline.report.words import ENSEMBLE, step_name

_TABLES = (
    *("steps", "arms_under_balanced_rule", "shortcuts", "models", "ensembles", "repeats"),
    *("spread", "counts", "balance", "confusions", "curves", "gate", "arm_choice"),
    *("partial_means", "shortcut_verdicts"),
)


def split_counts(images: pd.DataFrame) -> pd.DataFrame:
    table = pd.crosstab(images["label"], images["split"]).reindex(columns=SPLITS, fill_value=0)
    return table.rename_axis(columns=None).reset_index()


@dataclass
class Results(StepScores):
    """On the test split."""

    deciders: Mapping[Arm, Decider]
    choice: Mapping[str, Any]
    images: pd.DataFrame
    """Every usable image, with its split."""
    validation: pd.DataFrame
    shortcuts: pd.DataFrame
    gate: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in _TABLES if len(table := getattr(self, name))}

    @cached_property
    def arms_under_balanced_rule(self) -> pd.DataFrame:
        draws = {}
        for arm, members in grouped(self.of("compare"), lambda member: member.arm).items():
            calibration = self.files.uncalibrated(arm)
            for member in members:
                output = calibration.apply(self.files.output(member))
                draws[member] = self.score(output, calibration.decide(output, "balanced"))
        return effects(self.score, self._arm_steps(draws))

    @cached_property
    def models(self) -> pd.DataFrame:
        return pd.DataFrame(
            vars(m) | read_json(self.files.file(m, "summary.json")) | _overall(self.draws[m])
            for m in self.members
        )

    @cached_property
    def ensembles(self) -> pd.DataFrame:
        rows, labels = [], self.test.labels
        for arm, decider in self.deciders.items():
            mean = self.files.mean(members := self.of("train", arm))
            row: dict[str, Any] = {"arm": arm, "members": len(members)}
            rows.append(row | {"output": "plain mean"} | _measured(labels, mean, mean.argmax(1)))
            row |= {"output": f"calibrated, {decider.rule}"}
            row |= {"temperature": decider.calibration.temperature}
            rows.append(row | _measured(labels, *decider.decide(mean)))
        return pd.DataFrame(rows)

    @cached_property
    def repeats(self) -> pd.DataFrame:
        """Each seed and fold by itself, under the final calibration and rule."""
        rows, val = [], self.validation
        for (seed, fold), members in self._repeats.items() if len(self._repeats) > 1 else ():
            held_out = label_numbers(val[val["fold"] == fold] if fold else val, self.classes)
            for name, own in [*((m.backbone, [m]) for m in members), (ENSEMBLE, members)]:
                for split, labels in {"val": held_out, "test": self.test.labels}.items():
                    decided = self.test.decider.decide(self.files.mean(own, split))
                    row = {"model": name, "split": split, "seed": seed, "fold": fold}
                    rows.append(row | _measured(labels, *decided))
        return pd.DataFrame(rows)

    @cached_property
    def spread(self) -> pd.DataFrame:
        if self.repeats.empty:
            return pd.DataFrame()
        long = self.repeats.melt(["split", "model"], OVERALL_MEASURES, "measure")
        values = long.groupby(["split", "model", "measure"], sort=False)["value"]
        return values.agg(
            repeats="size", mean="mean", sd="std", least="min", most="max"
        ).reset_index()

    @cached_property
    def counts(self) -> pd.DataFrame:
        return split_counts(self.images)

    @property
    def sources(self) -> list[str]:
        gated = self.gate["source"] if len(self.gate) else []
        return source_names(gated)

    @cached_property
    def balance(self) -> pd.DataFrame:
        """For each arm and class: its images by source, and its share of the draws."""
        parts = []
        for arm, (table, *_) in self.files.sets.items():
            shares = source_shares(table).reindex(columns=self.sources, fill_value=0)
            images = pd.crosstab(table["label"], table["source"])
            images = images.reindex(columns=shares.columns, fill_value=0).add_suffix("_images")
            part = pd.concat([images, shares.add_suffix("_share")], axis=1)
            parts.append(part.assign(arm=arm, share_of_draws=class_mix(table)).reset_index())
        return pd.concat(parts).set_index("arm").reset_index().rename_axis(columns=None)

    @cached_property
    def confusions(self) -> pd.DataFrame:
        first = [
            self.test.confusion(
                f"{step_name(m.arm)}, seed {m.seed}", self.files.output(m).argmax(1)
            )
            for m in self.of("compare")[:1]
        ]
        return pd.concat([*first, self.test.confusions])

    @cached_property
    def curves(self) -> pd.DataFrame:
        parts = [
            read_frame(self.files.file(m, "curve.json")).assign(**vars(m)) for m in self.members
        ]
        return pd.concat([part for part in parts if len(part)] or parts)

    @cached_property
    def shortcut_verdicts(self) -> pd.DataFrame:
        return shortcut_verdicts(self.shortcuts)

    @property
    def arm_choice(self) -> pd.DataFrame:
        return pd.DataFrame(self.choice["evidence"])


def _overall(draws: Draws) -> dict[str, float]:
    return {name: draws[name][0] for name in OVERALL_MEASURES}


def _measured(labels: Labels, probabilities: Floats, predicted: Labels) -> dict[str, float]:
    return _overall(measure(labels, predicted, probabilities))
