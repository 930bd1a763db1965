"""Kinds of argument that the commands share."""

import argparse
from pathlib import Path

from data.errors import UserError


def parser_for(
    command: str, description: str, run: str = "the run's folder"
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"lesionforge {command}", description=description)
    parser.add_argument("run", type=Path, metavar="RUN", help=run)
    return parser


def meaning(text: str) -> tuple[str, list[str]]:
    label, equals, classes = text.rpartition("=")
    if not equals:
        raise UserError(f"--map takes LABEL=CLASS, such as Cancer=mel,bcc, and not '{text}'.")
    return label, [name for name in classes.split(",") if name.strip()]


def existing(text: str) -> Path:
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise UserError(f"'{text}' does not exist. Check the path.")
    return path


def data_source(text: str) -> Path:
    from data.download import HAM10000

    return Path(text) if text == HAM10000 else existing(text)


def existing_file(text: str) -> Path:
    if not (path := existing(text)).is_file():
        raise UserError(f"'{text}' is a folder. Give the file itself.")
    return path
