"""What each step of a run scores on one labelled set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from lesionforge.data.balancing.sources import CONTROL, UNBALANCED_ARM, Arm
from lesionforge.ensemble.metrics import Floats
from lesionforge.ensemble.scoring import Draws
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.member_results import MemberResults, grouped
from lesionforge.pipeline.report.steps import Step, effects, mean_draws
from lesionforge.pipeline.report.words import (
    ALL_REPEATS,
    BACKBONES,
    ENSEMBLE,
    FINAL,
    METADATA,
    PARTIAL_MEAN,
    UNBALANCED,
    step_name,
)


@dataclass
class StepScores:
    files: MemberResults
    final_arm: Arm
    test: Assessment
    means: Mapping[str, Sequence[str]]
    """Backbones whose mean is a step of its own, by name."""

    with_metadata: Floats | None = field(default=None, kw_only=True)
    """The members' mean after that late step, if the run has it."""

    def __post_init__(self) -> None:
        self.members, self.classes, self.score = (
            self.files.members,
            self.test.classes,
            self.test.score,
        )
        self.draws = {member: self._score_of([member]) for member in self.members}
        self._repeats = self._repeats_of(self.final_arm)

    def of(self, stage: str, arm: str | None = None) -> list[Member]:
        return [
            m for m in self.members if m.stage == stage and arm in (None, m.arm) and not m.variant
        ]

    @cached_property
    def ensemble_draws(self) -> dict[Arm, list[Draws]]:
        """The plain mean of each trained arm's members, for each seed and fold."""
        return {
            arm: [self._score_of(own) for own in self._repeats_of(arm).values()]
            for arm in dict.fromkeys(member.arm for member in self.of("train"))
        }

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Up to the ensemble, each model names its most probable class."""
        repeats = self._repeats.values()
        singly = [mean_draws([self.draws[m] for m in members]) for members in repeats]
        compared = step_name(self.final_arm) if self.of("compare", self.final_arm) else None
        steps = [
            *self._arm_steps(self.draws),
            Step(BACKBONES, compared, singly, like_for_like=False),
            *(
                Step(name, ENSEMBLE, [self._score_of_some(own, backbones) for own in repeats])
                for name, backbones in self._whole_means.items()
            ),
            Step(ENSEMBLE, BACKBONES, self.ensemble_draws[self.final_arm]),
        ]
        if len(repeats) > 1:
            pooled = [self._score_of(self.of("train", self.final_arm))]
            steps.append(Step(ALL_REPEATS, ENSEMBLE, pooled, like_for_like=False))
        final = [self.score(self.test.calibrated, self.test.predicted)]
        steps.append(Step(FINAL, steps[-1].name, final, False))
        if self.with_metadata is not None:
            late = [self.score(*self.test.decider.decide(self.with_metadata))]
            steps.append(Step(METADATA, FINAL, late, False))
        return effects(self.score, steps)

    @cached_property
    def backbones(self) -> pd.DataFrame:
        """Each backbone of the final arm by itself, against their mean."""
        by_backbone = grouped(self.of("train", self.final_arm), lambda member: member.backbone)
        steps = [
            Step(backbone, ENSEMBLE, [self.draws[member] for member in members])
            for backbone, members in by_backbone.items()
        ]
        return effects(
            self.score, [Step(ENSEMBLE, None, self.ensemble_draws[self.final_arm]), *steps]
        )

    @property
    def partial_means(self) -> pd.DataFrame:
        rows = [(name, ", ".join(backbones)) for name, backbones in self._whole_means.items()]
        return pd.DataFrame(rows, columns=["step", "backbones"])

    @cached_property
    def _whole_means(self) -> dict[str, Sequence[str]]:
        """Those whose backbones were all trained, and are not the whole ensemble."""
        trained = {member.backbone for member in self.of("train")}
        return {
            PARTIAL_MEAN + n: own for n, own in self.means.items() if own and set(own) < trained
        }

    def _score_of_some(self, members: Sequence[Member], backbones: Sequence[str]) -> Draws:
        return self._score_of([m for m in members if m.backbone in backbones])

    def _score_of(self, members: Sequence[Member]) -> Draws:
        """Of their plain mean. An outside set may have coarser classes."""
        return self.score(self.test.decider.merged(self.files.mean(members)))

    def _repeats_of(self, arm: Arm) -> dict[tuple[int, int], list[Member]]:
        return grouped(self.of("train", arm), lambda member: (member.seed, member.fold))

    def _arm_steps(self, draws: Mapping[Member, Draws]) -> list[Step]:
        arms = grouped(self.of("compare"), lambda member: member.arm)
        controls = {UNBALANCED_ARM: None, CONTROL: UNBALANCED if UNBALANCED_ARM in arms else None}
        return [
            Step(step_name(arm), controls.get(arm, CONTROL), [draws[m] for m in members])
            for arm, members in arms.items()
        ]
