"""Importing OpenCV, or a library that needs it."""

import importlib.metadata
from collections.abc import Iterator
from contextlib import contextmanager

from lesionforge.data.errors import UserError


@contextmanager
def importing_opencv() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if "cannot open shared object" not in str(error):
            raise
        # imaug installs both OpenCV builds into one folder; the desktop one needs libGL.
        package = f"opencv-python-headless=={importlib.metadata.version('opencv-python-headless')}"
        raise UserError(
            f"OpenCV's desktop build cannot load here ({error}). Use the server build:\n"
            f"  pip install --force-reinstall --no-deps {package}"
        ) from error
