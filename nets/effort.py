"""How much longer one network should take than another, before either has been timed."""

import torch
from torch import Tensor, nn

# As many multiplications as take the time of writing one value to memory.
_MULTIPLICATIONS_A_WRITE = {"cpu": 100, "cuda": 900, "mps": 300}


@torch.no_grad()
def effort_per_pixel(network: nn.Module, size: int, device: str) -> float:
    """In multiplications. Small networks are held up by memory, so their outputs count too."""
    effort = 0

    def count(layer: nn.Module, inputs: object, output: object) -> None:
        nonlocal effort
        if isinstance(output, Tensor):
            weighted = isinstance(layer, nn.Conv2d | nn.Linear)
            each = layer.get_parameter("weight")[0].numel() if weighted else 0
            effort += output.numel() * (each + _MULTIPLICATIONS_A_WRITE[device])

    layers = [m for m in network.modules() if not [*m.children()] and type(m) is not nn.Identity]
    hooks = [layer.register_forward_hook(count) for layer in layers]
    network(torch.zeros(1, 3, size, size))
    for hook in hooks:
        hook.remove()
    return effort / size**2
