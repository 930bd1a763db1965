"""The whole ensemble as one ONNX model: from decoded pixels to the answers of `predict`."""

import json
import logging
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lesionforge.data.errors import UserError
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.decision import AGREEMENT, Decider
from lesionforge.ensemble.exact_resize import ExactResize
from lesionforge.ensemble.flags import DISAGREE, FLAGS, REFUSALS, UNLIKE
from lesionforge.ensemble.inspection import Inspector
from lesionforge.ensemble.novelty import SIZE as NOVELTY_SIZE
from lesionforge.ensemble.novelty import Novelty
from lesionforge.ensemble.photo_limits import PhotoLimits
from lesionforge.ensemble.photo_measures import measure_photos
from lesionforge.ensemble.views import views_of

NO_CALL = -1
_MOST_BYTES_IN_ONE_FILE = 1_500_000_000  # the format ends at 2 GB


def _resizer(image_size: int, size: int) -> nn.Module:
    return nn.Identity() if size == image_size else ExactResize(image_size, size)


class _Member(nn.Module):
    outputs = ("probabilities",)

    def __init__(self, model: Classifier, image_size: int) -> None:
        super().__init__()
        self.model, self.resize = model.cpu().eval(), _resizer(image_size, model.recipe.size)

    def forward(self, pixels: Tensor) -> Tensor:
        images = self.resize(pixels.permute(0, 3, 1, 2).float())
        views = self.model.recipe.views
        batch = torch.cat(list(views_of(images / 255, views, self.model.recipe.close_up)))
        return self.model(batch).softmax(1).unflatten(0, (views, -1)).mean(0)


class _Inspector(nn.Module):
    outputs = ("strangeness", "fault")

    def __init__(self, novelty: Novelty, limits: PhotoLimits | None, image_size: int) -> None:
        super().__init__()
        self.body, self.resize = novelty.extract.body, _resizer(image_size, NOVELTY_SIZE)
        self.novelty, self.limits = novelty.in_float32(), limits

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        images = self.resize(pixels.permute(0, 3, 1, 2).float())
        features = F.normalize(self.body(images / 255))
        strangeness = self.novelty.strangeness(features)
        if self.limits is None:
            return strangeness, torch.zeros_like(strangeness, dtype=torch.int64)
        measures = measure_photos(pixels) | {"likeness": self.novelty.likeness(features)}
        return strangeness, self.limits.faults(measures)


class _Looks(nn.Module):
    """All that a model sees in a photo, before anything is decided."""

    outputs = ("members", "strangeness", "fault")

    def __init__(self, members: list[_Member], inspector: _Inspector) -> None:
        super().__init__()
        self.members, self.inspector = nn.ModuleList(members), inspector

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return torch.stack([member(pixels) for member in self.members]), *self.inspector(pixels)


class _Ensemble(nn.Module):
    def __init__(
        self, members: list[_Member], decider: Decider, inspector: _Inspector | None
    ) -> None:
        super().__init__()
        self.members, self.decider, self.inspector = nn.ModuleList(members), decider, inspector
        self.outputs = output_names(decider, inspector is not None)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        each = torch.stack([member(pixels) for member in self.members])
        calibrated, predicted = self._decide(each.mean(0))
        if self.inspector is None:
            return calibrated, predicted

        strangeness, fault = self.inspector(pixels)
        agreement = (self._decide(each)[1] == predicted).float().mean(0)
        flag = torch.where(agreement < AGREEMENT, FLAGS.index(DISAGREE), 0)
        flag = torch.where(strangeness > 1, FLAGS.index(UNLIKE), flag)
        flag = torch.where(fault > 0, fault, flag)
        refused = torch.tensor([name in REFUSALS for name in FLAGS])[flag]
        calibrated = torch.where(refused[:, None], torch.nan, calibrated)
        # Past the last class, so that looking it up fails. Python would take -1 for a class.
        predicted = torch.where(refused, len(self.decider.classes), predicted)
        if self.decider.threshold is None:
            return calibrated, predicted, flag

        is_malignant = [name in self.decider.malignant for name in self.decider.classes]
        malignancy = (calibrated * torch.tensor(is_malignant).float()).sum(1)
        call = torch.where(refused, NO_CALL, (malignancy >= self.decider.threshold).long())
        return calibrated, predicted, flag, malignancy, call

    def _decide(self, output: Tensor) -> tuple[Tensor, Tensor]:
        calibration = self.decider.calibration
        mix, prior = torch.tensor(calibration.training_mix), torch.tensor(calibration.prior)
        evidence = (output.clamp(min=1e-12) / mix).log() / calibration.temperature
        calibrated = (evidence + prior.log()).softmax(-1)
        return calibrated, (evidence if self.decider.rule == "balanced" else calibrated).argmax(-1)


def output_names(decider: Decider, checks_photos: bool) -> tuple[str, ...]:
    """A model without checks has two, since callers of its earlier exports unpack just those."""
    names: tuple[str, ...] = ("probabilities", "predicted")
    if checks_photos:
        names += ("flag",)
        if decider.threshold is not None:
            names += ("malignancy", "above_threshold")
    return names


def write_onnx(
    members: Mapping[str, Classifier],
    decider: Decider,
    inspector: Inspector,
    image_size: int,
    path: Path,
) -> Path | None:
    """Returns the file beside `path` that holds the weights, if they are too large for one."""
    parts = {name: _Member(member, image_size) for name, member in members.items()}
    limits = inspector.limits
    checks = _Inspector(inspector.novelty, limits, image_size) if limits else None
    try:
        program = _export(_Ensemble(list(parts.values()), decider, checks), image_size)
    except torch.onnx.OnnxExporterError:
        for name, part in parts.items():
            _try_alone(part, image_size, f"the member {name}", "take it out of train.backbones")
        if checks:
            _try_alone(checks, image_size, "the checks on the photo", "choose another gate.judge")
        raise
    description = asdict(decider) | ({"flags": FLAGS} if checks else {})
    program.model.metadata_props["lesionforge"] = json.dumps(description)
    sizes = (weight.const_value.nbytes for weight in program.model.graph.initializers.values())
    program.save(path, external_data=sum(sizes) > _MOST_BYTES_IN_ONE_FILE)
    weights = path.with_name(f"{path.name}.data")
    return weights if weights.exists() else None


def write_runtime(
    members: Iterable[Classifier], inspector: Inspector, image_size: int, path: Path
) -> None:
    """The graph for `Runtime`. Raises `torch.onnx.OnnxExporterError` if ONNX cannot hold it."""
    checks = _Inspector(inspector.novelty, inspector.limits, image_size)
    looks = _Looks([_Member(member, image_size) for member in members], checks)
    _export(looks, image_size).save(path, external_data=False)


def _try_alone(part: _Member | _Inspector, image_size: int, name: str, advice: str) -> None:
    try:
        _export(part, image_size)
    except torch.onnx.OnnxExporterError as error:
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise UserError(
            f"ONNX cannot hold {name}: {cause}\nExport without --onnx, or {advice}."
        ) from error


def _export(network: _Member | _Inspector | _Ensemble | _Looks, image_size: int) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, image_size, image_size, 3, dtype=torch.uint8),),
            input_names=["pixels"],
            output_names=list(network.outputs),
            dynamic_shapes=({0: torch.export.Dim("images")},),
            dynamo=True,
            verbose=False,
        )
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program
