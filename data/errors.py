"""The error that users can mend themselves."""

from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the input or the settings. Its message says what to do."""


def examples(values: Iterable[object], limit: int = 3) -> str:
    """The first few values, quoted, for a message."""
    items = [repr(str(value)) for value in values]
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest
