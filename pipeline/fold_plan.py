"""The tasks that learn from one training split. A run without folds has one, numbered 0."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from data.settings import Arm
from pipeline.config import Config
from pipeline.data_plan import DataPlan
from pipeline.members import in_fold
from pipeline.tasks import Inputs, Output, Task

_CLASS_MIX = ("power", "count", "drop_majority", "max_images")
_FROM_BANK = ("bank_share", "rare_only")


class FoldPlan:
    def __init__(self, number: int, config: Config, data: DataPlan, decisions: Path) -> None:
        self.number, self._config, self._decisions = number, config, decisions
        self._real, split = data.real, data.split
        self._arithmetic = config.compute.arithmetic
        self._training_sets: dict[Arm, Task] = {}
        self.train, self.val = (split[f"{in_fold(part, number)}.json"] for part in ("train", "val"))

    @cached_property
    def bank(self) -> Task:
        balance = self._config.balance.model_dump(include={*_CLASS_MIX, *_FROM_BANK})
        settings = {"bank": self._config.bank, "balance": balance}
        return self._task("bank", "bank", "stages.bank:fill_bank", 1, self.real_training, settings)

    @cached_property
    def gan(self) -> Task:
        gate = self._config.gate
        settings = {"gan": self._config.gan, "judge": gate.judge, "reference": gate.reference}
        settings |= self._arithmetic
        return self._task("train GAN", "gan", "stages.gan:train", 1, self.real_training, settings)

    @cached_property
    def samples(self) -> Task:
        inputs: Inputs = {"generator": self.gan["generator.safetensors"]}
        settings = {"count": self._config.gate.samples, **self._arithmetic}
        return self._task("draw samples", "gan", "stages.gan:draw_samples", 1, inputs, settings)

    @cached_property
    def gate(self) -> Task:
        inputs = self.real_training | {
            "samples": self.samples["samples.json"],
            "gan": self.pool("gan"),
        }
        settings = {"gate": self._config.gate, **self._arithmetic}
        return self._task("judge samples", "gate", "stages.gate:judge_samples", 1, inputs, settings)

    @cached_property
    def kept(self) -> Task:
        inputs = self._judged | {"decisions": self._decisions}
        return self._task("keep samples", "gate", "review.decisions:keep_samples", 1, inputs, {})

    @cached_property
    def review(self) -> Task:
        inputs = self._judged | {
            "real": self.pool("real"),
            "gan": self.pool("gan"),
            "decided": self.kept["decisions.json"],
            "snapshots": self.gan["snapshots.json"],
            "sheets": self.gan["sheets.npy"],
        }
        settings = {"drawn": not self._config.data}
        return self._task("review page", "gate", "review.page:write_page", 1, inputs, settings)

    def training_set(self, arm: Arm) -> Task:
        if arm not in self._training_sets:
            inputs: Inputs = {"train": self.train}
            used = set(_CLASS_MIX if arm != "none" else ())
            if "bank" in arm or "gan" in arm:
                inputs["bank"] = self.bank["bank.json"]
                used |= set(_FROM_BANK)
            if "gan" in arm:
                inputs["kept"] = self.kept["kept.json"]
                used |= {"gan_share", "gan_early_only"}
            settings = {"arm": arm, "balance": self._config.balance.model_dump(include=used)}
            stage = "compare" if arm in self._config.compare.arms else "train"
            self._training_sets[arm] = self._task(
                f"training set {arm}", stage, "stages.arms:weigh_images", 1, inputs, settings
            )
        return self._training_sets[arm]

    def pool(self, source: str) -> Output:
        if source == "real":
            return self._real
        return Output(self.bank if source == "bank" else self.samples, "images.npy", in_key=False)

    @property
    def real_training(self) -> Inputs:
        return {"train": self.train, "real": self.pool("real")}

    @property
    def _judged(self) -> Inputs:
        return {"scores": self.gate["scores.json"], "verdicts": self.gate["verdicts.json"]}

    def _task(
        self,
        name: str,
        stage: str,
        function: str,
        version: int,
        inputs: Inputs,
        settings: Mapping[str, Any],
    ) -> Task:
        name = in_fold(name, self.number)
        return Task(name, stage, function, version, inputs, settings, fold=self.number)
