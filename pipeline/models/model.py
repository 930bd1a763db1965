"""A finished model, ready to look at new images. torch is imported only once it is needed."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import OnDone, ignore_done
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.flags import Flags
from lesionforge.ensemble.metadata import Metadata
from lesionforge.ensemble.metrics import Floats
from lesionforge.ensemble.runtime import Runtime
from lesionforge.pipeline.models.files import NOVELTY, RUNTIME, ModelFiles
from lesionforge.pipeline.settings.machine import cores

if TYPE_CHECKING:
    from lesionforge.ensemble.committee import Committee
    from lesionforge.ensemble.inspection import Inspector
    from lesionforge.nets.device import Compute


class Model:
    def __init__(self, files: ModelFiles, device: str = "auto") -> None:
        self.files, description = files, files.description
        self.decider = Decider.from_json(description["decider"])
        self.metadata = Metadata.from_json(description.get("metadata"))
        self.checks_photos = bool(description.get("photo_limits"))
        self.image_size: int = description["image_size"]
        self.backbones: list[str] = [member.name for member in files.members]
        self._device, self._runtime = device, None
        if files.has_runtime and device in ("auto", "cpu"):
            self._runtime = Runtime(files.folder / RUNTIME, cores())
        else:
            _ = self._compute  # a device that is not there shows now

    def look(
        self, images: Selection, on_done: OnDone = ignore_done
    ) -> tuple[Floats, Floats, Flags]:
        """Each member's probabilities, how strange each image is, and its fault as a photo."""
        if self._runtime:
            return self._runtime(images, on_done)
        return np.stack(self.committee.outputs(images, on_done)), *self.inspector(images)

    @cached_property
    def committee(self) -> "Committee":
        from lesionforge.ensemble.committee import Committee

        return Committee(self.files.members, self._compute)

    @cached_property
    def inspector(self) -> "Inspector":
        from lesionforge.ensemble.inspection import Inspector
        from lesionforge.ensemble.novelty import Novelty
        from lesionforge.ensemble.photo_limits import PhotoLimits

        return Inspector(
            Novelty.load(self.files.folder / NOVELTY, self._compute),
            PhotoLimits.from_json(self.files.description.get("photo_limits")),
        )

    @cached_property
    def _compute(self) -> "Compute":
        import torch

        from lesionforge.nets.device import Compute, pick_device, tune_process

        tune_process(cores())
        # Whatever it was trained in. bfloat16, and a GPU's TensorFloat-32, round so coarsely that
        # a photo's probabilities would depend on the machine.
        if (device := pick_device(self._device)).type == "cuda":
            torch.backends.cudnn.allow_tf32 = False
        return Compute(device, "float32")
