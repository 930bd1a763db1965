"""A finished model, ready to look at new images."""

from functools import cached_property

from lesionforge.ensemble.committee import Committee
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.novelty import Novelty
from lesionforge.nets.device import Compute, fastest_precision, pick_device, tune_process
from lesionforge.pipeline.models.files import NOVELTY, ModelFiles
from lesionforge.pipeline.settings.machine import cores


class Model:
    def __init__(
        self, files: ModelFiles, compute: Compute | None = None, device: str = "auto"
    ) -> None:
        self.files, description = files, files.description
        self.decider = Decider.from_json(description["decider"])
        self.image_size: int = description["image_size"]
        self.backbones: list[str] = [member.name for member in files.members]
        tune_process(cores())
        picked, exact = pick_device(device), description["precision"] == "float32"
        self._compute = compute or Compute(
            picked, "float32" if exact else fastest_precision(picked)
        )
        self.committee = Committee(files.members, self._compute)

    @cached_property
    def strangeness(self) -> Novelty:
        return Novelty.load(self.files.folder / NOVELTY, self._compute)
