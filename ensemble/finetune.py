"""Training one classifier: a frozen phase for the head, then fine-tuning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from lesionforge.data.pixels.selection import Selection
from lesionforge.data.sampling import cap_per_class
from lesionforge.data.seeds import derive_rng, derive_seed
from lesionforge.ensemble.classifier import Classifier, load_classifier, predict, take_over_head
from lesionforge.ensemble.feed import Feed, MapFeed, TrainingSet, map_feed
from lesionforge.ensemble.metrics import log_loss, macro_auc
from lesionforge.ensemble.optimizers import head_optimizer, rate_factor, tuning_optimizer
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.ensemble.step import Step
from lesionforge.nets.batches import in_batches
from lesionforge.nets.checkpoints import (
    DivergedError,
    OnStep,
    Part,
    State,
    copy_of,
    evenly_spaced,
    ignore_step,
    pack,
    restore,
)
from lesionforge.nets.device import Compute
from lesionforge.nets.frozen_front import front_and_back
from lesionforge.nets.replay import set_rate
from lesionforge.nets.speedups import folded, speed_up_cpu_backward

CURVE_COLUMNS = ["step", "train_loss", "val_loss", "val_macro_auc"]
_CHECKED_A_CLASS = 1000


@dataclass(frozen=True)
class Validation:
    images: Selection
    labels: NDArray[np.intp]

    def sample(self) -> Validation:
        """Enough of a large split for a learning curve."""
        rows = cap_per_class(self.labels, _CHECKED_A_CLASS, derive_rng("checks"))
        return Validation(self.images.take(rows), self.labels[rows])


def fit(
    recipe: Recipe,
    augmentation: AugmentSettings,
    classes: Sequence[str],
    training: TrainingSet,
    validation: Validation,
    seed: int,
    compute: Compute,
    saved: State | None = None,
    on_step: OnStep = ignore_step,
) -> tuple[Classifier, pd.DataFrame]:
    """The trained model and its learning curve. From a `saved` state it ends as if unbroken."""
    torch.manual_seed(derive_seed("weights", seed))
    model = Classifier(recipe, classes)
    if recipe.keep_head and recipe.weights_file:
        take_over_head(model, load_classifier(recipe.weights_file))
    model.to(compute.device)
    if compute.device.type == "cpu":
        speed_up_cpu_backward(model)
    optimizer = tuning_optimizer(model, compute)
    validation = validation.sample()
    best: State = {}
    log: State = {
        "step": torch.tensor(0),
        "curve": torch.empty(0, len(CURVE_COLUMNS), dtype=torch.float64),
        "losses": torch.zeros(recipe.steps),
    }
    parts: dict[str, Part] = {"model": model, "optimizer": optimizer, "best": best, "log": log}

    def check(step: int, train_loss: float) -> None:
        probabilities = predict(model, validation.images, compute, views=1)
        _require_finite(recipe, train_loss + probabilities.sum())
        auc = macro_auc(validation.labels, probabilities)
        row = [step, train_loss, log_loss(validation.labels, probabilities), auc]
        log["curve"] = torch.cat([log["curve"], torch.tensor([row], dtype=torch.float64)])
        if recipe.patience and _checks_since_best(log["curve"]) == 0:
            best.update(copy_of(model.state_dict()))

    def show_progress(done: int, total: int) -> None:
        on_step(done, total, lambda: pack(parts))

    if saved and "log/step" in saved:
        restore(parts, saved)
    elif recipe.frozen_steps:
        check(0, _fit_head(model, training, seed, compute, saved or {}, on_step))

    rows = training.schedule(recipe.steps, recipe.batch, seed)
    feed, body = _feed_and_body(model.train(), augmentation, training, rows, compute, show_progress)
    check_steps = evenly_spaced(recipe.steps, recipe.checks)
    losses = log["losses"] = log["losses"].to(compute.device)
    sizes = [_size_at(step, model) for step in range(recipe.steps)]
    work = np.square(sizes).cumsum()  # for the time left: larger images make slower steps
    take_step = Step(model, optimizer, augmentation, compute, body)
    model.zero_grad()
    for step in range(int(log["step"]), recipe.steps):
        if recipe.patience and _checks_since_best(log["curve"]) >= recipe.patience:
            break
        set_rate(optimizer, rate_factor(recipe, step, recipe.steps))
        batch = feed.batch(step, recipe.size if recipe.start_cropped else sizes[step])
        losses[step] = take_step(*batch, derive_seed("step", seed, step), sizes[step])
        log["step"] = torch.tensor(step + 1)
        if step + 1 in check_steps:
            take_step.replayed.release()
            since = int(log["curve"][-1, 0]) if len(log["curve"]) else 0
            check(step + 1, float(losses[since : step + 1].mean()))
        elif step % 100 == 99:  # not every step: reading a loss makes the host wait for a GPU
            _require_finite(recipe, float(losses[step]))
        show_progress(round(recipe.steps * work[step] / work[-1]), recipe.steps)

    if best:
        model.load_state_dict(best)
    return model.eval(), pd.DataFrame(log["curve"].numpy(), columns=CURVE_COLUMNS)


def _feed_and_body(
    model: Classifier,
    augmentation: AugmentSettings,
    training: TrainingSet,
    rows: Tensor,
    compute: Compute,
    show_progress: Callable[[int, int], None],
) -> tuple[Feed | MapFeed, nn.Module]:
    """On a CPU, images that come again unchanged pass the frozen layers only once."""
    recipe = model.recipe
    varied = augmentation.changes_images or recipe.mixup or recipe.start_size or recipe.drop_path
    come_again = rows.numel() > 2 * len(training.images)
    if compute.device.type == "cpu" and come_again and not varied:
        example = torch.ones(2, 3, recipe.size, recipe.size)
        if parts := front_and_back(model.body, example):
            front, back = parts
            if feed := map_feed(front, training, rows, recipe.size, compute, show_progress):
                return feed, back
    return Feed(training, rows, recipe.size, compute.device), model.body


def _fit_head(
    model: Classifier,
    training: TrainingSet,
    seed: int,
    compute: Compute,
    saved: State,
    on_step: OnStep,
) -> float:
    """The frozen phase. The backbone cannot change, so each image passes through it once."""
    recipe = model.recipe
    rows = training.schedule(recipe.frozen_steps, recipe.batch, seed)
    used, positions = rows.unique(return_inverse=True)
    body = folded(model.body, recipe.size)
    chunks = [saved.get("features", torch.empty(0, model.width))]
    done = len(chunks[0])
    for batch in in_batches(training.images.take(used[done:].numpy()), recipe.size, compute.device):
        with torch.no_grad(), compute.autocast():
            chunks.append(body(batch).float().cpu())
        done += len(batch)
        on_step(done, len(used), lambda: {"features": torch.cat(chunks)})

    features = torch.cat(chunks).to(compute.device)
    labels = torch.tensor(training.labels)[used].to(compute.device)
    optimizer = head_optimizer(model)
    losses = []
    torch.manual_seed(derive_seed("head", seed))
    model.train()
    for step, batch in enumerate(positions.to(compute.device)):
        loss = F.cross_entropy(model.classify(features[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        set_rate(optimizer, rate_factor(recipe, step, recipe.frozen_steps))
        optimizer.step()
        losses.append(loss.detach())
    return float(torch.stack(losses[len(losses) // 2 :]).mean())


def _size_at(step: int, model: Classifier) -> int:
    """`start_size` for half of the steps, midway for a quarter, and `size` for the last."""
    recipe = model.recipe
    grown = max(0, 4 * step // recipe.steps - 1) / 2
    if not 0 < recipe.start_size < recipe.size or grown == 1:
        return recipe.size
    patches = getattr(model.body.network, "patch_embed", None)
    unit = getattr(patches, "patch_size", (16,))[0]
    return round((recipe.start_size + grown * (recipe.size - recipe.start_size)) / unit) * unit


def _checks_since_best(curve: Tensor) -> int:
    if len(curve) == 0:
        return 0
    auc = curve[:, CURVE_COLUMNS.index("val_macro_auc")]
    # AUC is undefined when validation holds one class only.
    score = -curve[:, CURVE_COLUMNS.index("val_loss")] if auc.isnan().any() else auc
    return len(curve) - 1 - int(score.argmax())


def _require_finite(recipe: Recipe, value: float) -> None:
    if not np.isfinite(value):
        raise DivergedError(
            f"The loss of {recipe.model} became NaN, so this model was not kept. "
            f"Lower its `rate` (now {recipe.rate:g}), or take it out."
        )
