"""The hinge, class and anchor losses of one GAN step."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lesionforge.gan.codes import layout
from lesionforge.gan.discriminator import Discriminator, Pyramid
from lesionforge.gan.settings import GanSettings

LOSSES = ("discriminator", "generator", "anchor")


def backward_both(
    settings: GanSettings,
    real: Tensor,
    fake: Tensor,
    labels: Tensor,
    pyramid: Pyramid,
    discriminator: Discriminator,
) -> Tensor:
    """Both networks' gradients from one pass through each. Returns the `LOSSES`."""
    count = len(labels)
    # The same brightness for both, so that the anchor compares like with like.
    brightness = (torch.rand(count, 1, 1, 1, device=real.device) - 0.5) * 0.2
    with torch.no_grad():
        real_maps = pyramid(real + brightness)
    fake_maps = pyramid(fake + brightness)
    inputs = [torch.cat(pair).detach() for pair in zip(real_maps, fake_maps, strict=True)]
    inputs = [maps.requires_grad_() for maps in inputs]

    for_critic = for_generator = torch.zeros((), device=real.device)
    for patches, logits in discriminator(inputs, labels.repeat(2)):
        as_fake = labels + logits.shape[1] // 2
        fake_is_real = F.cross_entropy(logits[count:], labels)
        fake_is_fake = F.cross_entropy(logits[count:], as_fake)
        real_is_real = F.cross_entropy(logits[:count], labels)
        hinge = F.relu(1 - patches[:count]).mean() + F.relu(1 + patches[count:]).mean()
        for_critic = for_critic + hinge + settings.class_weight * (real_is_real + fake_is_fake)
        for_generator = for_generator - patches[count:].mean()
        for_generator = for_generator + settings.class_weight * (fake_is_real - fake_is_fake)

    anchor = F.l1_loss(layout(fake), layout(real)) * 10
    for real_level, fake_level in zip(real_maps[1:], fake_maps[1:], strict=True):
        anchor = anchor + F.mse_loss(
            fake_level.float().mean((2, 3)), real_level.float().mean((2, 3))
        )

    with torch.autocast(real.device.type, enabled=False):
        pulls = torch.autograd.grad(for_generator, inputs, retain_graph=True)
        for_critic.backward(inputs=list(discriminator.parameters()))
        torch.autograd.backward(
            [*fake_maps, settings.anchor_weight * anchor], [*(pull[count:] for pull in pulls), None]
        )
    return torch.stack([for_critic, for_generator, anchor]).detach()
