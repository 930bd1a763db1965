"""How work on many images tells its caller that it is getting on."""

from collections.abc import Callable

OnDone = Callable[[int], object]
"""Called with the number of images that were just finished."""


def ignore_done(images: int) -> None:
    """The `OnDone` of a caller who shows no progress."""
