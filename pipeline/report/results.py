"""Every number in the report, as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data.balancing import class_mix, source_reveals_class, source_shares
from data.settings import CONTROL, SPLITS, Arm
from ensemble.calibration import Calibration, average
from ensemble.metrics import OVERALL_MEASURES, Floats, Labels, confusion
from ensemble.settings import DecisionRule
from pipeline.frames import classes_of, group_numbers, label_numbers, read_frame
from pipeline.plan import Member
from pipeline.report.steps import Draws, Scorer, Step, mean_draws
from pipeline.stages.ensemble import uncalibrated
from pipeline.storage import read_json

UNBALANCED, BACKBONES, ENSEMBLE, FINAL = "unbalanced", "backbones", "ensemble", "final"
_TABLES = (
    *("final", "steps", "arms_under_balanced_rule", "models", "ensembles"),
    *("counts", "balance", "confusions", "curves", "gate"),
)


def step_name(arm: str) -> str:
    return UNBALANCED if arm == "none" else arm


@dataclass
class Results:
    inputs: Mapping[str, Path]
    members: Sequence[Member]
    final_arm: Arm
    decision: DecisionRule

    def __post_init__(self) -> None:
        self.images = read_frame(self.inputs["usable"])
        self.classes = classes_of(self.images)
        test = read_frame(self.inputs["test"])
        self.score = Scorer(self.classes, label_numbers(test, self.classes), group_numbers(test))
        self.choice: dict[str, Any] = read_json(self.inputs["choice"])
        self.sets = {m.arm: read_frame(self.inputs[f"training set {m.arm}"]) for m in self.members}
        self.flagged = [arm for arm, table in self.sets.items() if source_reveals_class(table)]
        self.calibrations = {
            arm: Calibration(**fields)
            for arm, fields in read_json(self.inputs["calibration"]).items()
        }
        self._outputs = {m: np.load(self.inputs[f"{m.name} test.npy"]) for m in self.members}
        self._draws = {member: self.score(output) for member, output in self._outputs.items()}

    def of(self, stage: str, arm: str | None = None) -> list[Member]:
        return [m for m in self.members if m.stage == stage and arm in (None, m.arm)]

    def mean(self, members: Sequence[Member]) -> Floats:
        return average([self._outputs[member] for member in members])

    def decided(self, arm: str) -> tuple[Floats, Labels]:
        """An arm's ensemble after calibration and the decision rule."""
        calibrated = self.calibrations[arm].apply(self.mean(self.of("train", arm)))
        return calibrated, self.calibrations[arm].decide(calibrated, self.decision)

    @cached_property
    def final(self) -> pd.DataFrame:
        return self.score.with_intervals(self.score(*self.decided(self.final_arm)))

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Up to the ensemble, each model names its most probable class."""
        trained = self.of("train", self.final_arm)
        by_seed = [
            [m for m in trained if m.seed == s] for s in dict.fromkeys(m.seed for m in trained)
        ]
        singly = [mean_draws([self._draws[m] for m in members]) for members in by_seed]
        compared = step_name(self.final_arm) if self.of("compare", self.final_arm) else None
        steps = [
            *self._arm_steps(self._draws),
            Step(BACKBONES, compared, singly, like_for_like=False),
            Step(ENSEMBLE, BACKBONES, [self.score(self.mean(members)) for members in by_seed]),
        ]
        if len(by_seed) > 1:
            steps.append(Step("all seeds", ENSEMBLE, [self.score(self.mean(trained))], False))
        final = [self.score(*self.decided(self.final_arm))]
        return self.score.effects([*steps, Step(FINAL, steps[-1].name, final, False)])

    @cached_property
    def arms_under_balanced_rule(self) -> pd.DataFrame:
        draws = {}
        for member in self.of("compare"):
            calibration = uncalibrated(self.sets[member.arm])
            output = calibration.apply(self._outputs[member])
            draws[member] = self.score(output, calibration.decide(output, "balanced"))
        return self.score.effects(self._arm_steps(draws))

    @cached_property
    def models(self) -> pd.DataFrame:
        rows = [
            {"stage": m.stage, "backbone": m.backbone, "arm": m.arm, "seed": m.seed}
            | read_json(self.inputs[f"{m.name} summary.json"])
            | _overall(self._draws[m])
            for m in self.members
        ]
        return pd.DataFrame(rows)

    @cached_property
    def ensembles(self) -> pd.DataFrame:
        rows = []
        for arm, calibration in self.calibrations.items():
            members = self.of("train", arm)
            row = {"arm": arm, "members": len(members)}
            rows.append(row | {"output": "plain mean"} | _overall(self.score(self.mean(members))))
            row |= {
                "output": f"calibrated, {self.decision}",
                "temperature": calibration.temperature,
            }
            rows.append(row | _overall(self.score(*self.decided(arm))))
        return pd.DataFrame(rows)

    @cached_property
    def counts(self) -> pd.DataFrame:
        table = pd.crosstab(self.images["label"], self.images["split"])[list(SPLITS)]
        return table.rename_axis(columns=None).reset_index()

    @cached_property
    def balance(self) -> pd.DataFrame:
        """For each arm and class: its images by source, and its share of the draws."""
        parts = []
        for arm, table in self.sets.items():
            shares = source_shares(table)
            images = pd.crosstab(table["label"], table["source"])
            images = images.reindex(columns=shares.columns, fill_value=0).add_suffix("_images")
            part = pd.concat([images, shares.add_suffix("_share")], axis=1).rename_axis(
                columns=None
            )
            parts.append(part.assign(arm=arm, share_of_draws=class_mix(table)).reset_index())
        return pd.concat(parts, ignore_index=True).set_index("arm").reset_index()

    @cached_property
    def confusions(self) -> pd.DataFrame:
        control = self.members[0]
        predictions = {
            f"{step_name(control.arm)}, seed {control.seed}": self._outputs[control].argmax(1),
            ENSEMBLE: self.mean(self.of("train", self.final_arm)).argmax(1),
            FINAL: self.decided(self.final_arm)[1],
        }
        labels = self.score.labels
        counts = [
            confusion(labels, predicted, len(self.classes)) for predicted in predictions.values()
        ]
        cells = pd.MultiIndex.from_product(
            [predictions, self.classes, self.classes], names=["model", "label", "predicted"]
        )
        return pd.DataFrame({"images": np.ravel(counts).astype(int)}, cells).reset_index()

    @cached_property
    def curves(self) -> pd.DataFrame:
        return pd.concat(
            read_frame(self.inputs[f"{m.name} curve.json"]).assign(**vars(m)) for m in self.members
        )

    @cached_property
    def gate(self) -> pd.DataFrame:
        return read_frame(self.inputs["verdicts"]) if "verdicts" in self.inputs else pd.DataFrame()

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name) for name in _TABLES}
        tables["arm_choice"] = pd.DataFrame(self.choice["evidence"])
        return {name: table for name, table in tables.items() if len(table)}

    def _arm_steps(self, draws: Mapping[Member, Draws]) -> list[Step]:
        arms = list(dict.fromkeys(member.arm for member in self.of("compare")))
        controls = {"none": None, CONTROL: UNBALANCED if "none" in arms else None}
        return [
            Step(
                step_name(arm),
                controls.get(arm, CONTROL),
                [draws[m] for m in self.of("compare", arm)],
            )
            for arm in arms
        ]


def _overall(draws: Draws) -> dict[str, float]:
    return {name: draws[name][0] for name in OVERALL_MEASURES}
