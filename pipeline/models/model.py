"""A finished model, ready to look at new images."""

from functools import cached_property

import torch

from lesionforge.ensemble.committee import Committee
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.inspection import Inspector
from lesionforge.ensemble.novelty import Novelty
from lesionforge.ensemble.photo_limits import PhotoLimits
from lesionforge.nets.device import Compute, pick_device, tune_process
from lesionforge.pipeline.models.files import NOVELTY, ModelFiles
from lesionforge.pipeline.settings.machine import cores


class Model:
    def __init__(self, files: ModelFiles, device: str = "auto") -> None:
        self.files, description = files, files.description
        self.decider = Decider.from_json(description["decider"])
        self.image_size: int = description["image_size"]
        self.backbones: list[str] = [member.name for member in files.members]
        tune_process(cores())
        # Whatever it was trained in. bfloat16, and a GPU's TensorFloat-32, round so coarsely that
        # a photo's probabilities would depend on the machine.
        self._compute = Compute(pick_device(device), "float32")
        if self._compute.device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False
        self.committee = Committee(files.members, self._compute)

    @cached_property
    def inspector(self) -> Inspector:
        return Inspector(
            Novelty.load(self.files.folder / NOVELTY, self._compute),
            PhotoLimits.from_json(self.files.description.get("photo_limits")),
        )
