"""Importing OpenCV, or a library that needs it."""

import importlib.metadata
from collections.abc import Iterator
from contextlib import contextmanager

from lesionforge.data.errors import UserError

_SERVER_BUILD = "opencv-python-headless"


@contextmanager
def importing_opencv() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if "cannot open shared object" not in str(error):
            raise
        # Several builds share one folder, and an installer other than pip may end on the desktop's.
        package = f"{_SERVER_BUILD}=={importlib.metadata.version(_SERVER_BUILD)}"
        raise UserError(
            f"OpenCV's desktop build cannot load here ({error}). Use the server build:\n"
            f"  pip install --force-reinstall --no-deps {package}"
        ) from error
