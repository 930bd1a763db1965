"""Whether weights fit a network.

timm converts the names and shapes of many publishers' files, but when it drops a head it loads
whatever matches, even nothing, and does not tell. So torch is asked what it loaded.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook

from lesionforge.data.errors import examples

# How the names of a head's tensors begin.
_HEAD = re.compile(r"\w*(head|classif|logits)\w*|fc\d*|aux\w*|last_linear", re.IGNORECASE)
# What lies between the last feature map and the head in EfficientNet and HRNet: no pyramid has it.
_BEFORE_HEAD = ("bn2", "downsamp_modules", "final_layer", "incre_modules")


@dataclass
class Fit:
    loaded_into: nn.Module | None = None
    missing: set[str] = field(default_factory=set)
    left_over: set[str] = field(default_factory=set)

    def require_whole(self, network: nn.Module) -> None:
        """`network` is what was kept of the model: a pyramid has other names, and fewer layers."""
        if self.loaded_into is None:
            raise ValueError("none of them were loaded")
        used = {id(tensor) for tensor in network.state_dict(keep_vars=True).values()}
        tensors = self.loaded_into.state_dict(keep_vars=True)
        needed = [
            name
            for name, tensor in tensors.items()
            if id(tensor) in used and not name.endswith("num_batches_tracked")
        ]
        if lacking := [name for name in needed if name in self.missing]:
            raise ValueError(
                f"{len(lacking)} of the {len(needed)} tensors are missing, such as "
                f"{examples(lacking, 2)}"
            )
        # A deeper network of the same family has all that a shallower one needs.
        computed = dict(self.loaded_into.named_buffers())
        foreign = [name for name in self.left_over if not _is_head(name) and name not in computed]
        if foreign:
            raise ValueError(
                f"this network has no place for {examples(sorted(foreign), 2)}, so they are "
                "another network's"
            )
        parameters = network.named_parameters()
        if spoilt := [name for name, tensor in parameters if not tensor.isfinite().all()]:
            raise ValueError(f"{examples(spoilt, 2)} holds NaN or infinity")

    def note(self, module: nn.Module, keys: Any) -> None:
        """torch calls this for each module, and last for the whole model."""
        self.loaded_into = module
        self.missing.update(keys.missing_keys)
        self.left_over.update(keys.unexpected_keys)
        # `require_whole` decides. torch would refuse a head on a network published without one.
        keys.missing_keys.clear()
        keys.unexpected_keys.clear()


@contextmanager
def watching_fit() -> Iterator[Fit]:
    """Notes how weights fit the model that is built and loaded in this block."""
    fit, watched = Fit(), set()
    with ExitStack() as hooks:

        def watch(parent: nn.Module, name: str, child: nn.Module | None) -> None:
            if parent not in watched:
                watched.add(parent)
                hooks.enter_context(parent.register_load_state_dict_post_hook(fit.note))

        hooks.enter_context(register_module_module_registration_hook(watch))
        yield fit


def _is_head(name: str) -> bool:
    part = name.partition(".")[0]
    return part in _BEFORE_HEAD or _HEAD.fullmatch(part) is not None
