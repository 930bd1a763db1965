"""The whole ensemble as one ONNX model: from decoded pixels to calibrated probabilities."""

import json
import logging
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lesionforge.data.errors import UserError
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.exact_resize import ExactResize
from lesionforge.nets.batches import oriented

_MOST_BYTES_IN_ONE_FILE = 1_500_000_000  # the format ends at 2 GB


class _Member(nn.Module):
    def __init__(self, model: Classifier, image_size: int) -> None:
        super().__init__()
        self.model, size = model.cpu().eval(), model.recipe.size
        self.resize = nn.Identity() if size == image_size else ExactResize(image_size, size)

    def forward(self, pixels: Tensor) -> Tensor:
        images = self.resize(pixels.permute(0, 3, 1, 2).float())
        views = self.model.recipe.views
        batch = torch.cat([oriented(images / 255, view) for view in range(views)])
        return self.model(batch).softmax(1).unflatten(0, (views, -1)).mean(0)


class _Ensemble(nn.Module):
    def __init__(self, members: list[_Member], decider: Decider) -> None:
        super().__init__()
        self.members, self.decider = nn.ModuleList(members), decider

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        calibration = self.decider.calibration
        mix, prior = torch.tensor(calibration.training_mix), torch.tensor(calibration.prior)
        mean = torch.stack([member(pixels) for member in self.members]).mean(0)
        evidence = (mean.clamp(min=1e-12) / mix).log() / calibration.temperature
        calibrated = (evidence + prior.log()).softmax(1)
        return calibrated, (evidence if self.decider.rule == "balanced" else calibrated).argmax(1)


def write_onnx(
    members: Mapping[str, Classifier], decider: Decider, image_size: int, path: Path
) -> Path | None:
    """Returns the file beside `path` that holds the weights, if they are too large for one."""
    parts = {name: _Member(member, image_size) for name, member in members.items()}
    try:
        program = _export(_Ensemble(list(parts.values()), decider), image_size)
    except torch.onnx.OnnxExporterError:
        for name, part in parts.items():
            try:
                _export(part, image_size)
            except torch.onnx.OnnxExporterError as error:
                cause = " ".join(str(error.__cause__ or error).split())[:200]
                raise UserError(
                    f"ONNX cannot hold the member {name}: {cause}\n"
                    "Export without --onnx, or take it out of train.backbones."
                ) from error
        raise
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props["lesionforge"] = json.dumps(asdict(decider))
    sizes = (weight.const_value.nbytes for weight in program.model.graph.initializers.values())
    program.save(path, external_data=sum(sizes) > _MOST_BYTES_IN_ONE_FILE)
    weights = path.with_name(f"{path.name}.data")
    return weights if weights.exists() else None


def _export(network: nn.Module, image_size: int) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        return torch.onnx.export(
            network.eval(),
            (torch.zeros(2, image_size, image_size, 3, dtype=torch.uint8),),
            input_names=["pixels"],
            output_names=["probabilities", "predicted"][
                : 2 if isinstance(network, _Ensemble) else 1
            ],
            dynamic_shapes=({0: torch.export.Dim("images")},),
            dynamo=True,
            verbose=False,
        )
