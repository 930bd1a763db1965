"""The final model on one labelled set: a run's test split, or outside data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from lesionforge.data.labels.diagnoses import is_undecided
from lesionforge.data.labels.subgroups import levels
from lesionforge.ensemble.calibration import average, reliability
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.flags import REFUSALS, Flags
from lesionforge.ensemble.intervals import paired_effect
from lesionforge.ensemble.metrics import Floats, Labels, brier_score, confusion, log_loss
from lesionforge.ensemble.scoring import ALL_CLASSES, Scorer
from lesionforge.pipeline.engine.frames import group_numbers, label_numbers
from lesionforge.pipeline.report.words import FINAL, RULE_NAMES

MALIGNANT = "malignant"
_SUBGROUP_MEASURES = ("accuracy", "balanced_accuracy", "macro_auc")
_MALIGNANCY_MEASURES = {
    "auc": "auc",
    "recall": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
}
_TABLES = (
    *("final", "confusions", "calibration", "reliability", "malignancy", "roc", "subgroups"),
    *("malignancy_calls", "contributions", "flags", "refusals"),
)


@dataclass
class Assessment:
    decider: Decider
    cases: pd.DataFrame
    """`label`, `group`, and the columns of `subgroup_columns`."""
    outputs: Sequence[tuple[str, Floats]]
    """Each member's backbone and probabilities."""
    subgroup_columns: Sequence[str] = ()
    strangeness: Floats | None = None
    faults: Flags | None = None
    """Refused photos stay in every measure, with the answer that was withheld."""

    def __post_init__(self) -> None:
        self.classes = self.decider.classes
        self.labels, self._groups = (
            label_numbers(self.cases, self.classes),
            group_numbers(self.cases),
        )
        self.score = Scorer(self.classes, self.labels, self._groups)
        self.mean = average([output for _, output in self.outputs])
        self.calibrated, self.predicted = self.decider.decide(self.mean)
        kinds = self.decider.malignant_among_classes()
        self._malignant = None if kinds is None else kinds[self.labels].astype(np.intp)
        undecided = [
            is_undecided(name) and name not in self.decider.malignant for name in self.classes
        ]
        self._decided = ~np.array(undecided)[self.labels]
        """Only these images count as benign or malignant."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in _TABLES if len(table := getattr(self, name))}

    @cached_property
    def final(self) -> pd.DataFrame:
        return self.score.with_intervals(self.calibrated, self.predicted)

    @cached_property
    def confusions(self) -> pd.DataFrame:
        plain = self.decider.merged(self.mean).argmax(1)
        return pd.concat(
            [self.confusion("plain mean", plain), self.confusion(FINAL, self.predicted)]
        )

    def confusion(self, model: str, predicted: Labels) -> pd.DataFrame:
        names = [[model], self.classes, self.classes]
        cells = pd.MultiIndex.from_product(names, names=["model", "label", "predicted"])
        counts = confusion(self.labels, predicted, len(self.classes))
        return pd.DataFrame({"images": counts.ravel()}, cells).reset_index()

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """How often the most probable class is right, by how probable it is said to be."""
        parts = [
            reliability(p.max(1), p.argmax(1) == self.labels).assign(output=name)
            for name, p in self._before_and_after.items()
        ]
        if self._malignant is not None:
            scores = self.decider.malignancy(self.mean[self._decided])
            parts.append(
                reliability(scores, self._malignant[self._decided] == 1).assign(output=MALIGNANT)
            )
        return pd.concat(parts).set_index("output").reset_index()

    @cached_property
    def calibration(self) -> pd.DataFrame:
        rows = []
        for name, probabilities in self._before_and_after.items():
            bins = self.reliability[self.reliability["output"] == name]
            gap = np.average((bins["stated"] - bins["observed"]).abs(), weights=bins["images"])
            loss, brier = (
                log_loss(self.labels, probabilities),
                brier_score(self.labels, probabilities),
            )
            rows.append(
                {"output": name, "calibration_error": gap, "log_loss": loss, "brier": brier}
            )
        return pd.DataFrame(rows)

    @cached_property
    def malignancy(self) -> pd.DataFrame:
        return self._malignancy_of(np.arange(len(self.labels)))

    @cached_property
    def malignancy_calls(self) -> pd.DataFrame:
        """Misses and false alarms of the two rules: the named class, and the threshold."""
        kinds, threshold = self.decider.malignant_among_classes(), self.decider.threshold
        if kinds is None:
            return pd.DataFrame()
        calls = {f"named class ({RULE_NAMES[self.decider.rule]})": kinds[self.predicted]}
        if threshold is not None:
            calls["malignancy threshold"] = self.decider.malignancy(self.mean) >= threshold
        malignant, benign = kinds[self.labels], ~kinds[self.labels] & self._decided
        return pd.DataFrame(
            {"rule": rule, "malignant": malignant.sum(), "missed": (malignant & ~called).sum()}
            | {"benign": benign.sum(), "false_alarms": (benign & called).sum()}
            for rule, called in calls.items()
        )

    @cached_property
    def roc(self) -> pd.DataFrame:
        if self._malignant is None or len(set(self._malignant[self._decided])) < 2:
            return pd.DataFrame()
        scores = self.decider.malignancy(self.mean[self._decided])
        alarms, found, cuts = roc_curve(self._malignant[self._decided], scores)
        return pd.DataFrame(
            {"threshold": cuts.clip(max=1), "sensitivity": found, "specificity": 1 - alarms}
        )

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        parts = []
        for column in self.subgroup_columns:
            values = levels(self.cases[column])
            for level in (
                values.cat.remove_unused_categories().cat.categories if values.nunique() > 1 else ()
            ):
                rows = np.flatnonzero(values == level)
                score = Scorer(self.classes, self.labels[rows], self._groups[rows])
                table = score.with_intervals(self.calibrated[rows], self.predicted[rows])
                table = table[table["measure"].isin(_SUBGROUP_MEASURES)].drop(columns="label")
                facts = {"column": column, "subgroup": level, "images": len(rows)}
                facts |= {"groups": score.all_groups, "classes": int((score.cases > 0).sum())}
                table = pd.concat([table, self._malignancy_of(rows)]).assign(**facts)
                parts.append(table.set_index(list(facts)).reset_index())
        return pd.concat(parts) if parts else pd.DataFrame()

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """Each backbone alone, and what the final model gains by having it."""
        backbones = dict.fromkeys(name for name, _ in self.outputs)
        whole, rows = self.score(self.calibrated, self.predicted), []
        for backbone in backbones if len(backbones) > 1 else ():
            own = average([output for name, output in self.outputs if name == backbone])
            others = average([output for name, output in self.outputs if name != backbone])
            alone, without = (self.score(*self.decider.decide(mean)) for mean in (own, others))
            plain = self.score(self.decider.merged(own))
            for name in ("balanced_accuracy", "macro_auc"):
                gain = (whole[name] - without[name])[None]
                effect = paired_effect(gain, self.score.groups, name != "macro_auc")
                row: dict[str, Any] = {
                    "backbone": backbone,
                    "measure": name,
                    "most_probable": plain[name][0],
                    "alone": alone[name][0],
                }
                rows.append(row | {"adds": effect.change, "low": effect.low, "high": effect.high})
        return pd.DataFrame(rows)

    @cached_property
    def flagged(self) -> pd.Series:
        strangeness = np.zeros(len(self.labels)) if self.strangeness is None else self.strangeness
        return self.decider.flags([output for _, output in self.outputs], strangeness, self.faults)

    @cached_property
    def refused(self) -> NDArray[np.bool_]:
        return self.flagged.isin(REFUSALS).to_numpy()

    @cached_property
    def refusals(self) -> pd.DataFrame:
        """For each class, with its recall if a refusal counts as a miss. Empty without any."""
        if not self.refused.any():
            return pd.DataFrame()
        found = (self.predicted == self.labels) & ~self.refused
        cases = {"label": self.cases["label"].to_numpy(), "refused": self.refused, "found": found}
        return (
            pd.DataFrame(cases)
            .groupby("label", as_index=False)
            .agg(images=("found", "size"), refused=("refused", "sum"), recall=("found", "mean"))
        )

    @cached_property
    def flags(self) -> pd.DataFrame:
        right = pd.Series(self.predicted == self.labels).groupby(self.flagged.rename("flag"))
        return right.agg(images="size", accuracy="mean").reset_index()

    def predictions(self) -> pd.DataFrame:
        """A refused photo has no class. It keeps its probabilities, since they were scored."""
        table = pd.concat(
            [self.cases[["image_id", "label"]], self.decider.table(self.mean)], axis=1
        )
        return table.assign(predicted=table["predicted"].mask(self.refused), flag=self.flagged)

    def overall(self, name: str) -> pd.Series:
        return self.final.set_index(["measure", "label"]).loc[(name, ALL_CLASSES)]

    @property
    def _before_and_after(self) -> dict[str, Floats]:
        return {"plain mean": self.decider.merged(self.mean), "calibrated": self.calibrated}

    def _malignancy_of(self, rows: Labels) -> pd.DataFrame:
        """At the threshold from validation, or without one the AUC alone."""
        rows = rows[self._decided[rows]]
        if self._malignant is None or not len(rows):
            return pd.DataFrame()
        scores, threshold = self.decider.malignancy(self.mean[rows]), self.decider.threshold
        score = Scorer(["benign", MALIGNANT], self._malignant[rows], self._groups[rows])
        above = (scores >= (threshold or 0)).astype(np.intp)
        table = score.with_intervals(np.stack([1 - scores, scores], axis=1), above)
        table = table[table.pop("label") == MALIGNANT].set_index("measure")
        table.loc[["specificity", "precision", "auc"], "cases"] = [
            score.cases[0],
            above.sum(),
            len(rows),
        ]
        table = table.loc[["auc"] if threshold is None else list(_MALIGNANCY_MEASURES)]
        return table.rename(index=_MALIGNANCY_MEASURES).reset_index()
