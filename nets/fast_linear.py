"""Linear layers that predict in float32 through oneDNN.

torch gives them to MKL, which on AMD processors takes about twice as long.
"""

import torch
from torch import Tensor, nn


class _OneDnnLinear(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        plain = features.is_cpu and features.dtype == torch.float32 and features.numel() > 0
        if not plain or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        # What torch.compile emits. The public `to_mkldnn` would copy the input and the output.
        return torch.ops.mkldnn._linear_pointwise(
            features.contiguous(), self.weight, self.bias, "none", [], ""
        )


def speed_up_linear_layers(network: nn.Module) -> None:
    """The output changes only as the order of a float32 sum changes it."""
    # Only torch's builds with MKL; the others, as for Arm, have a fast library of their own.
    if torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available():
        for module in network.modules():
            if type(module) is nn.Linear:
                module.__class__ = _OneDnnLinear
