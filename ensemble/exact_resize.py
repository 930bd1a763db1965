"""The members' resizing as matrix products, which every ONNX runtime computes alike."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lesionforge.nets.batches import resize_mode

_MOST_BITS = 22


class ExactResize(nn.Module):
    """Gives the very pixels of `load_resized`: one grey level can move a probability by 0.02.

    torch resizes bytes across and then down, with weights that it has rounded to 16-bit integers.
    Their two bytes are applied apart here, so that every sum is a whole number that float32 holds.
    """

    high: Tensor
    low: Tensor

    def __init__(self, stored: int, size: int) -> None:
        super().__init__()
        rows, mode = torch.eye(stored, dtype=torch.float64)[None, None], resize_mode(stored, size)
        weights = F.interpolate(rows, (stored, size), mode=mode, antialias=True)[0, 0]
        largest = float(weights.max())
        self.bits = max(n for n in range(_MOST_BITS + 1) if largest * 2**n + 0.5 < 2**15)
        whole = weights.sign() * (weights.abs() * 2**self.bits + 0.5).floor()
        self.register_buffer("high", (whole // 256).float())
        self.register_buffer("low", (whole % 256).float())

    def forward(self, images: Tensor) -> Tensor:
        """(count, 3, stored, stored), with whole numbers from 0 to 255."""
        half = 2 ** (self.bits - 1)  # to round to the nearest
        for _ in ("across", "down"):
            carried = ((images @ self.low + half) / 256).floor()
            levels = ((images @ self.high + carried) / 2 ** (self.bits - 8)).floor()
            images = levels.clamp(0, 255).transpose(2, 3)
        return images
