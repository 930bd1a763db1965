"""How work on many images tells its caller that it is getting on."""

from collections.abc import Callable

OnDone = Callable[[int], object]
"""Called with the number of images that were just finished."""
BeginPhase = Callable[[int, str], OnDone]
"""For work in several parts: called with the size and the name of each, as it begins."""


def ignore_done(images: int) -> None:
    """The `OnDone` of a caller who shows no progress."""


def ignore_phase(total: int, phase: str) -> OnDone:
    return ignore_done
