"""A finished model, ready to look at new images."""

import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from data.selection import Selection
from ensemble.classifier import Classifier, Predictor, load_classifier
from ensemble.decision import Decider
from ensemble.metrics import Floats
from ensemble.novelty import Novelty
from nets.device import Compute, fastest_precision, pick_device, tune_process
from nets.shortcuts import speed_up_cpu_backward
from pipeline.machine import cores
from pipeline.model_files import NOVELTY, ModelFiles, find_model


class Model:
    def __init__(self, files: ModelFiles, compute: Compute | None = None) -> None:
        self.files, description = files, files.description
        self.decider = Decider.from_json(description["decider"])
        self.image_size: int = description["image_size"]
        self.backbones: list[str] = [member["backbone"] for member in description["members"]]
        tune_process(cores())
        device, exact = pick_device(), description["precision"] == "float32"
        self._compute = compute or Compute(
            device, "float32" if exact else fastest_precision(device)
        )

    @classmethod
    def open(cls, path: Path) -> "Model":
        """From a run, or from an exported folder."""
        files = find_model(path)
        if not files.is_current:
            print(
                "The data or settings have changed; this is the last finished model.",
                file=sys.stderr,
            )
        return cls(files)

    def members(self) -> Iterator[Classifier]:
        for file in self.files.weights:
            member = load_classifier(file).to(self._compute.device)
            if self._compute.device.type == "cpu":
                speed_up_cpu_backward(member)  # the arithmetic that validation saw
            yield member

    def outputs(self, images: Selection) -> list[Floats]:
        """Each member's probabilities."""
        predictors = tqdm(self._predictors, "members", leave=False, disable=None)
        return [predict(images) for predict in predictors]

    @cached_property
    def strangeness(self) -> Novelty:
        return Novelty.load(self.files.folder / NOVELTY, self._compute)

    @cached_property
    def _predictors(self) -> list[Predictor]:
        return [Predictor(member, self._compute) for member in self.members()]
