"""Cutting a partly frozen network in two, so that its front need not see an image twice."""

from operator import attrgetter

import torch
from torch import Tensor, fx, nn


class _LayerTracer(fx.Tracer):
    """Keeps layers whole, so that they go on following `train` and `eval`."""

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return not list(module.children()) or bool(list(module.parameters(recurse=False)))


@torch.no_grad()
def front_and_back(network: nn.Module, example: Tensor) -> tuple[nn.Module, nn.Module] | None:
    """Both share the network's layers. `None` unless the front always gives the same one map."""
    try:
        traced = fx.GraphModule(network, _LayerTracer().trace(network))
    except Exception:  # a network may branch on its input, which raises errors of any kind
        return None
    *nodes, output = traced.graph.nodes
    cut = _last_of_front(traced, nodes)
    if not cut or output.args[0] is not nodes[-1]:
        return None
    front, back = _stretch(traced, nodes[: cut + 1]), _stretch(traced, nodes[cut:])
    first, second = front(example), front(example)
    is_fixed = isinstance(first, Tensor) and first.ndim == 4 and torch.equal(first, second)
    return (front, back) if is_fixed else None


def _last_of_front(traced: fx.GraphModule, nodes: list[fx.Node]) -> int:
    """The last frozen node behind which the rest needs nothing else. 0 if no layer lies before."""
    passed: set[fx.Node] = set()
    last, has_layers = 0, False
    for position, node in enumerate(nodes):
        if _learns(traced, node):
            break
        passed.add(node)
        has_layers |= node.op == "call_module"
        needed_later = [earlier for earlier in passed if not passed.issuperset(earlier.users)]
        if has_layers and needed_later == [node]:
            last = position
    return last


def _stretch(traced: fx.GraphModule, nodes: list[fx.Node]) -> nn.Module:
    """Takes the first node's value, and gives the last one's."""
    graph = fx.Graph()
    copies = {nodes[0]: graph.placeholder("given")}
    for node in nodes[1:]:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(copies[nodes[-1]])
    return fx.GraphModule(traced, graph)


def _learns(traced: fx.GraphModule, node: fx.Node) -> bool:
    if node.op not in ("call_module", "get_attr"):
        return False
    part = attrgetter(str(node.target))(traced)
    if isinstance(part, Tensor):
        return part.requires_grad
    keeps_statistics = part.training and bool(list(part.buffers()))
    return keeps_statistics or any(weight.requires_grad for weight in part.parameters())
