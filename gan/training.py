"""The GAN's training loop."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.sampling import cap_per_class, draw_evenly
from lesionforge.data.seeds import derive_rng, derive_seed
from lesionforge.gan.codes import fit_codes, layout
from lesionforge.gan.discriminator import Discriminator, Pyramid
from lesionforge.gan.generator import Generator, sample
from lesionforge.gan.losses import LOSSES, backward_both
from lesionforge.gan.settings import GanSettings
from lesionforge.nets.batches import as_float, load_resized, oriented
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
from lesionforge.nets.replay import Replayed, rate_group, set_rate

SHEET_COLUMNS = 8
_MAX_REAL_IMAGES = 35_000
_SCORED_SAMPLES = 700


@dataclass(frozen=True)
class TrainedGan:
    generator: Generator
    """The best snapshot."""
    kimg: list[float]
    scores: list[float]
    sheets: Pixels
    """(snapshots, classes, SHEET_COLUMNS, side, side, 3), from the same codes each time."""


def rows_to_learn_from(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """The GAN holds its images in memory, and never gets to see more than these anyway."""
    classes = int(labels.max()) + 1
    return cap_per_class(labels, _MAX_REAL_IMAGES // classes, derive_rng("gan rows"))


def train_gan(
    settings: GanSettings,
    images: Selection,
    labels: NDArray[np.intp],
    score: Callable[[Pixels], float],
    compute: Compute,
    saved: State | None = None,
    on_step: OnStep = ignore_step,
    on_sheet: Callable[[float, Pixels], None] = lambda kimg, sheet: None,
    start: State | None = None,
) -> TrainedGan:
    """`score` rates samples laid out by class; the snapshot with the lowest score is kept."""
    if compute.precision == "float16":  # two networks' gradients from one pass cannot be scaled
        compute = replace(compute, precision="float32")
    rng, device = derive_rng("gan", settings.seed), compute.device
    classes = int(labels.max()) + 1
    reals = load_resized(images, settings.size).to(device)
    steps = max(1, round(settings.total_kimg * 1000 / settings.batch))
    weights = np.bincount(labels)[labels].astype(float) ** (settings.class_power - 1)
    schedule = torch.from_numpy(draw_evenly(weights, steps * settings.batch, rng)).to(device)
    targets = torch.from_numpy(labels).to(device)

    torch.manual_seed(derive_seed("gan", settings.seed))
    pyramid = Pyramid(settings).to(device)
    generator = Generator(settings, classes).to(device)
    if start:
        generator.load_state_dict(start)
    encoder, textures = fit_codes(reals, targets, schedule, pyramid, generator, compute)
    maps = pyramid(as_float(reals[:1], device))
    discriminator = Discriminator(maps, classes, 4 * settings.width).to(device)
    average = copy.deepcopy(generator).eval().requires_grad_(False)
    optimizers = [
        _optimizer(network, settings.rate, compute) for network in (generator, discriminator)
    ]
    best: State = {}
    log: State = {
        "step": torch.tensor(0),
        "losses": torch.full((steps, len(LOSSES)), torch.nan),
        "scores": torch.empty(0, dtype=torch.float64),
        "sheets": torch.empty(0, dtype=torch.uint8),
    }
    parts: dict[str, Part] = {
        "generator": generator,
        "discriminator": discriminator,
        "average": average,
        "generator_optimizer": optimizers[0],
        "discriminator_optimizer": optimizers[1],
        "best": best,
        "log": log,
    }
    if saved:
        restore(parts, saved)

    losses = log["losses"] = log["losses"].to(device)
    snapshots = evenly_spaced(steps, settings.snapshots)
    slow, fast = _floats_of(average), _floats_of(generator)

    def one_step(real: Tensor, rows: Tensor) -> Tensor:
        codes = encoder(layout(real), textures[rows])
        with compute.autocast():
            fake = generator(codes, targets[rows])
            loss = backward_both(settings, real, fake, targets[rows], pyramid, discriminator)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss

    take_step = Replayed(one_step, compute)
    for step in range(int(log["step"]), steps):
        torch.manual_seed(derive_seed("gan", settings.seed, step))
        for optimizer in optimizers:
            set_rate(optimizer, min(1, 3 * (1 - step / steps)))
        rows = schedule[step * settings.batch : (step + 1) * settings.batch]
        losses[step] = take_step(oriented(as_float(reals[rows], device), step % 8), rows)
        torch._foreach_lerp_(slow, fast, max(0.003, 10 / (step + 10)))  # the average follows
        log["step"] = torch.tensor(step + 1)

        if (step % 100 == 99 or step + 1 in snapshots) and not losses[step].isfinite().all():
            raise DivergedError(f"The GAN's loss became NaN. Lower gan.rate ({settings.rate:g}).")
        if step + 1 in snapshots:
            count = max(SHEET_COLUMNS, min(_SCORED_SAMPLES, len(labels)) // classes)
            samples = sample(average, count, derive_seed("snapshot", settings.seed), compute)
            sheet = samples[:, :SHEET_COLUMNS]
            log["scores"] = F.pad(log["scores"], (0, 1), value=score(samples))
            log["sheets"] = torch.cat([log["sheets"], torch.from_numpy(sheet)[None]])
            if log["scores"].argmin() == len(log["scores"]) - 1:
                best.update(copy_of(average.state_dict()))
            on_sheet((step + 1) * settings.batch / 1000, sheet)
        on_step(step + 1, steps, lambda: pack(parts))

    average.load_state_dict(best)
    kimg = [step * settings.batch / 1000 for step in snapshots]
    return TrainedGan(average, kimg, log["scores"].tolist(), log["sheets"].numpy())


def _optimizer(network: torch.nn.Module, rate: float, compute: Compute) -> torch.optim.Adam:
    group = rate_group(list(network.parameters()), rate, compute.replays)
    return torch.optim.Adam([group], betas=(0.0, 0.99), fused=True, capturable=compute.replays)


def _floats_of(generator: Generator) -> list[Tensor]:
    """Its weights and its batch-norm statistics."""
    return [tensor for tensor in generator.state_dict().values() if tensor.is_floating_point()]
