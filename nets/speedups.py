"""Rewrites that leave a network's output alone and make it faster."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


def is_depthwise(module: nn.Module) -> bool:
    return isinstance(module, nn.Conv2d) and 1 < module.groups == module.out_channels


class _FixedFilter(torch.autograd.Function):
    """A depthwise convolution whose backward pass is a forward convolution.

    oneDNN's own backward pass is up to 30 times slower for strided or wide filters.
    """

    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Any:
        ctx.weight, ctx.shape, ctx.stride = weight, images.shape, stride
        return F.conv2d(images, weight, bias, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        grad = grads[0].contiguous(memory_format=torch.channels_last)
        if ctx.stride > 1:
            spread = torch.empty(ctx.shape, dtype=grad.dtype, memory_format=torch.channels_last)
            spread.zero_()[:, :, :: ctx.stride, :: ctx.stride] = grad
            grad = spread
        weight = ctx.weight.flip(2, 3).to(grad.dtype)
        padding = weight.shape[-1] // 2
        return F.conv2d(grad, weight, padding=padding, groups=len(weight)), None, None, None


class _FrozenDepthwise(nn.Conv2d):
    def forward(self, images: Tensor) -> Tensor:
        if images.requires_grad and images.is_cpu and not self.weight.requires_grad:
            return _FixedFilter.apply(images, self.weight, self.bias, self.stride[0])
        return super().forward(images)


def speed_up_cpu_backward(network: nn.Module) -> None:
    """Avoid the two slowest CPU gradients: frozen depthwise filters and fused attention."""
    for module in network.modules():
        if type(module) is nn.Conv2d and is_depthwise(module):
            side = module.kernel_size[0]
            centred = side % 2 == 1 and module.padding == (side // 2, side // 2)
            plain = module.dilation == (1, 1) and module.in_channels == module.groups
            square = module.kernel_size == (side, side) and module.stride[0] == module.stride[1]
            if centred and plain and square and module.padding_mode == "zeros":
                module.__class__ = _FrozenDepthwise
        if hasattr(module, "fused_attn"):
            module.fused_attn = False  # type: ignore[assignment]


@torch.no_grad()
def folded(network: nn.Module, size: int) -> nn.Module:
    """A frozen copy with each batch norm folded into the convolution before it."""
    original = copy.deepcopy(network).eval().requires_grad_(False)
    if not any(isinstance(module, nn.BatchNorm2d) for module in original.modules()):
        return original
    result = copy.deepcopy(original)
    probe = torch.linspace(0, 1, 3 * size * size).view(1, 3, size, size)
    probe = probe.to(next(network.parameters()).device)
    for conv, name in _convolutions_before_norms(result, probe):
        norm: Any = result.get_submodule(name)
        statistics = norm.running_mean, norm.running_var, norm.eps
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, *statistics, norm.weight, norm.bias
        )
        result.set_submodule(name, getattr(norm, "act", nn.Identity()))  # timm's norms activate
    # Folding is wrong where a convolution's output is also used unnormalised.
    before, after = (net(probe)[-1] for net in (original, result))
    same = (before - after).norm() <= 1e-2 * before.norm()
    return result.requires_grad_(False) if same else original


def _convolutions_before_norms(network: nn.Module, probe: Tensor) -> list[tuple[nn.Conv2d, str]]:
    pairs, hooks = [], []
    latest: dict[str, Any] = {"output": None}
    names = {module: name for name, module in network.named_modules()}

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            latest.update(conv=module, output=output)
        elif inputs[0] is latest["output"]:
            pairs.append((latest["conv"], names[module]))

    for module in names:
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            hooks.append(module.register_forward_hook(note))
    network(probe)
    for hook in hooks:
        hook.remove()
    return pairs
