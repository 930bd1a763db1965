import pytest
import torch
from torch import nn

from lesionforge.nets.fast_linear import speed_up_linear_layers


@pytest.mark.parametrize("shape", [(5, 8), (2, 3, 8), (2, 8, 3, 8), (0, 8)])
@pytest.mark.parametrize("gradients", [False, True])
def test_a_network_gives_what_it_gave(shape, gradients):
    network = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 4, bias=False))
    features = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))  # not contiguous
    before = network(features)
    speed_up_linear_layers(network)
    with torch.set_grad_enabled(gradients):
        torch.testing.assert_close(network(features), before)
