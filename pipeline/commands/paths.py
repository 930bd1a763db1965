"""The paths that users give to commands."""

from os import PathLike
from pathlib import Path

from lesionforge.data.errors import UserError

AnyPath = str | PathLike[str]


def as_path(path: AnyPath) -> Path:
    return Path(path).expanduser()


def existing(path: AnyPath) -> Path:
    if path == "" or not as_path(path).exists():
        raise UserError(f"'{path}' does not exist. Check the path.")
    return as_path(path)


def existing_file(path: AnyPath) -> Path:
    if not existing(path).is_file():
        raise UserError(f"'{path}' is a folder. Give the file itself.")
    return as_path(path)


def data_source(path: AnyPath) -> Path:
    """A folder, an archive, or the name of a download."""
    from lesionforge.data.sources.download import HAM10000

    return Path(path) if str(path) == HAM10000 else existing(path)
