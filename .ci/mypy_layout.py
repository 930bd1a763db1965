"""A mypy plugin that lets it follow `lesionforge.data` to the folder `data/`, and so on.

mypy takes a module's name from its path. So this lays out a copy of the code as a wheel does,
in the folder that pyproject.toml gives as `mypy_path`.
"""

import shutil
from pathlib import Path

from mypy.plugin import Plugin

_CLONE = Path(__file__).resolve().parents[1]
_COPY = _CLONE / "build" / "installed_layout" / "lesionforge"
_PACKAGES = ("data", "ensemble", "gan", "nets", "pipeline")


def plugin(version: str) -> type[Plugin]:
    compiled = shutil.ignore_patterns("__pycache__")
    shutil.rmtree(_COPY, ignore_errors=True)
    shutil.copytree(_CLONE / "lesionforge", _COPY, ignore=compiled)
    for package in _PACKAGES:
        shutil.copytree(_CLONE / package, _COPY / package, ignore=compiled)
    return Plugin
