"""One step of fine-tuning: augmentation, the gradient and the update."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from lesionforge.ensemble.augment import augment, mix_up
from lesionforge.ensemble.classifier import Classifier
from lesionforge.ensemble.settings import AugmentSettings
from lesionforge.nets.device import Compute, is_out_of_memory
from lesionforge.nets.replay import Replayed

_LARGEST_GRADIENT = 5.0


class Step:
    """Takes a batch in more pieces whenever the device runs out of memory."""

    def __init__(
        self,
        model: Classifier,
        optimizer: Optimizer,
        augmentation: AugmentSettings,
        compute: Compute,
        body: nn.Module,
    ) -> None:
        """`body` is the model's own, or the part of it that a batch has yet to pass."""
        self._model, self._optimizer = model, optimizer
        self._augmentation, self._compute = augmentation, compute
        self._body = body
        self._forward: Callable[[Tensor], Tensor] = self._logits
        if model.recipe.compile:
            torch.compiler.reset()  # a worker trains many models, and would reach the limit
            self._forward = torch.compile(self._logits, dynamic=False)
        scales = compute.precision == "float16"  # or its small gradients would vanish
        self._scaler = torch.GradScaler(compute.device.type, 2.0**12, enabled=scales)
        self._side = 0
        self._pieces, self.replayed = 1, Replayed(self._take, self._compute)

    def __call__(self, images: Tensor, labels: Tensor, seed: int, side: int) -> Tensor:
        """Trains on a window of this side, and returns the loss."""
        if side != self._side:
            self._side, self.replayed = side, Replayed(self._take, self._compute)
        while True:
            torch.manual_seed(seed)
            try:
                return self.replayed(images, labels)
            except RuntimeError as error:
                if not is_out_of_memory(error) or len(labels) < 4 * self._pieces:
                    raise
            self._pieces, self._forward = 2 * self._pieces, self._logits
            self.replayed = Replayed(self._take, self._compute)
            self._model.zero_grad()

    def _logits(self, batch: Tensor) -> Tensor:
        return self._model.classify(self._body(batch))

    def _take(self, images: Tensor, labels: Tensor) -> Tensor:
        model, recipe = self._model, self._model.recipe
        targets = labels
        if self._body is model.body:  # or else they are maps, and no longer images
            images = augment(images, self._augmentation, self._side)
        if recipe.mixup:
            images, targets = mix_up(images, labels, len(model.classes), recipe.mixup)
        total = torch.zeros((), device=images.device)
        for part, wanted in zip(
            images.chunk(self._pieces), targets.chunk(self._pieces), strict=True
        ):
            with self._compute.autocast():
                logits = self._forward(part)
            loss = F.cross_entropy(
                logits, wanted, reduction="sum", label_smoothing=recipe.label_smoothing
            ) / len(labels)
            self._scaler.scale(loss).backward()
            total += loss.detach()
        self._scaler.unscale_(self._optimizer)
        if not recipe.unclipped:
            torch.nn.utils.clip_grad_norm_(model.parameters(), _LARGEST_GRADIENT)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        model.zero_grad()
        return total
