"""The text that a weights file carries about itself. Reading it needs no torch."""

from pathlib import Path

import safetensors

DESCRIPTION = "description"


def read_description(path: Path) -> str:
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()[DESCRIPTION]
