"""Plain measures of a photo's quality, in operations that ONNX can hold.

Each is positive, and lower in a poorer photo, so that one rule sets all their limits.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_BLOCKS = 16  # a side: so coarse that hairs, glints and noise hardly count
_LARGEST_SIDE = 256  # finer detail is mostly the sensor's noise
_SMALLEST_SIDE = 7  # that has second differences three pixels apart
_FAINTEST = 2.0  # grey levels; a smaller difference can come from rounding and compression
_ROUNDING_NOISE = 0.5  # what whole grey levels add to a squared second difference


def measure_photos(pixels: Tensor) -> dict[str, Tensor]:
    """`pixels` are uint8 (count, side, side, 3). Each measure has one value an image."""
    images = pixels.permute(0, 3, 1, 2).float()
    if (side := images.shape[-1]) > _LARGEST_SIDE:
        images = F.avg_pool2d(images, side // (_LARGEST_SIDE + 1) + 1)
    blocks = F.avg_pool2d(images, images.shape[-1] // _BLOCKS)
    colours, greys = blocks.flatten(2), blocks.mean(1).flatten(1)
    # The lightest quarter is skin, however large and dark the lesion or the surround is.
    light = greys.topk(greys.shape[1] // 4).values.mean(1) + _FAINTEST
    chroma = (colours.amax(1) - colours.amin(1)).mean(1)
    spread = (greys - greys.mean(1, keepdim=True)).square().mean(1).sqrt()
    red, green, blue = _skin_colour(colours, greys / light[:, None])
    return {
        "light": light / 255,
        "unclipped": 1 - (images - 250).clamp(0, 1).mean((1, 2, 3)),
        "contrast": spread / light,
        "colour": (chroma + _FAINTEST) / light,
        **_focus(images, light),
        "lit_rim": _lit_rim(greys / light[:, None], blocks.shape[-1]),
        "blue_to_green": blue / green,
        "green_to_blue": green / blue,
        "red_to_green": red / green,
        "green_to_red": green / red,
    }


def _skin_colour(colours: Tensor, lightness: Tensor) -> tuple[Tensor, ...]:
    """Red, green and blue, mostly of the light blocks: a lesion may have any colour."""
    weights = lightness[:, None] ** 4 + 1e-6
    return ((colours * weights).sum(2) / weights.sum(2) + _FAINTEST).unbind(1)


def _focus(images: Tensor, light: Tensor) -> dict[str, Tensor]:
    """Three measures, since noise and compression put fine detail back into a blurred photo.

    Sharpness is finer against coarser detail, so that exposure and contrast cancel out. It finds a
    slight blur, and at a third of the size a stronger one. The strongest leaves no detail at all.
    """
    margin = images.shape[-1] // 7  # a dermoscope's rim can be sharp when the skin is not
    middle = images[..., margin:-margin, margin:-margin]
    grey = (middle[:, 0] + middle[:, 1] + middle[:, 2]) / 3
    fine = (_detail(grey, 1) - _ROUNDING_NOISE).clamp(min=0)
    small = F.avg_pool2d(grey[:, None], min(3, grey.shape[-1] // _SMALLEST_SIDE))[:, 0]
    coarse = _detail(small, 1)
    return {
        "sharpness": (fine / (_detail(grey, 4) + _ROUNDING_NOISE)).sqrt(),
        "coarse_sharpness": (coarse / (_detail(small, 3) + _ROUNDING_NOISE)).sqrt(),
        "detail": coarse.sqrt() / light,
    }


def _detail(grey: Tensor, step: int) -> Tensor:
    """The mean squared second difference, across and down."""
    across = grey[:, :, 2 * step :] + grey[:, :, : -2 * step] - 2 * grey[:, :, step:-step]
    down = grey[:, 2 * step :] + grey[:, : -2 * step] - 2 * grey[:, step:-step]
    return (across.square().mean((1, 2)) + down.square().mean((1, 2))) / 2


def _lit_rim(lightness: Tensor, blocks: int) -> Tensor:
    """The share of the frame's rim that is not black."""
    centres = (torch.arange(blocks) + 0.5) * 2 / blocks - 1
    is_rim = (centres[:, None].square() + centres.square() > 0.9**2).flatten().float()
    lit = (lightness / 0.15).clamp(max=1)
    return (lit * is_rim).sum(1) / is_rim.sum()
