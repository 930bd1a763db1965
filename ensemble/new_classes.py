"""Making room in a finished model for classes that it has never seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from lesionforge.ensemble.calibration import Calibration
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.local_fit import Layer


def widened_decider(decider: Decider, classes: list[str], malignant: list[str]) -> Decider:
    """Until it is fitted, a new class is as common as the others on average."""

    def widened(shares: list[float]) -> list[float]:
        values = np.append(shares, np.mean(shares))[_rows(decider.model_classes, classes)]
        return (values / values.sum()).tolist()

    old = decider.calibration
    calibration = Calibration(widened(old.training_mix), widened(old.prior), old.temperature)
    return replace(decider, model_classes=classes, calibration=calibration, malignant=malignant)


def widened_layer(network: Classifier, classes: Sequence[str]) -> Layer:
    """A new class starts as the mean of the others."""
    last, rows = network.last_layer, _rows(network.classes, classes)
    weight, bias = (part.detach().double() for part in (last.weight, last.bias))
    return Layer(*(torch.cat([part, part.mean(0, keepdim=True)])[rows] for part in (weight, bias)))


def put_layer(network: Classifier, layer: Layer, classes: Sequence[str]) -> None:
    last = network.last_layer
    last.weight, last.bias = nn.Parameter(layer.weight.float()), nn.Parameter(layer.bias.float())
    last.out_features, network.classes = len(classes), list(classes)


def _rows(known: Sequence[str], classes: Sequence[str]) -> list[int]:
    return [known.index(name) if name in known else -1 for name in classes]
