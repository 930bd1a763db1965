"""A member's name. With folds, the names of tasks and files end in the fold's number."""

from dataclasses import dataclass

from lesionforge.data.balancing.sources import Arm


def in_fold(name: str, fold: int) -> str:
    return f"{name}, fold {fold}" if fold else name


@dataclass(frozen=True)
class Member:
    stage: str
    backbone: str
    arm: Arm
    seed: int
    fold: int = 0
    variant: str = ""
    """A variant is trained to be compared, and joins no ensemble."""

    @property
    def name(self) -> str:
        model = f"{self.backbone} ({self.variant})" if self.variant else self.backbone
        return in_fold(f"{self.stage} {model}, {self.arm}, seed {self.seed}", self.fold)

    @property
    def training_set(self) -> str:
        return in_fold(f"training set {self.arm}", self.fold)
