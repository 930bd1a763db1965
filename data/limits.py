"""The most that an input may ask for."""

import shutil
from pathlib import Path

from lesionforge.data.errors import UserError

MAX_ROWS = 2_000_000
MAX_CLASSES = 500
MAX_IMPORTED_IMAGES = 20_000  # all of them go into one review page
MAX_UNPACKED_BYTES = 200 * 10**9
MAX_FILE_BYTES = 10**9


def require_space(folder: Path, needed_bytes: int, what: str, advice: str) -> None:
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"{what} needs {needed_bytes / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB are "
            f"free. {advice}"
        )
