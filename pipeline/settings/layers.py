"""One source of settings, such as a file or a `--set`, and how it lies over the earlier ones."""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionforge.data.errors import UserError
from lesionforge.data.sources.download import HAM10000

Table = dict[str, Any]
Key = tuple[str, ...]

PATH_KEYS = ("data", "labels_file", "split_file")
# Each is one value, as a list is: its entries are not settings, so a new one replaces the old.
_WHOLE_TABLES: tuple[Key, ...] = (
    ("labels", "rename"),
    ("labels", "only"),
    ("bank", "extra"),
    ("train", "variants"),
    ("paper", "on_ham10000"),
)
_IN_EVERY_SAVED_RUN = {*PATH_KEYS, "preset", "labels", "bank", "train", "paper", "compute"}


@dataclass(frozen=True)
class Layer:
    table: Table
    key: Key = ()
    """What stood before the `=` of a `--set`. A file has none."""

    @classmethod
    def of_file(cls, file: Path) -> Layer:
        return cls(with_absolute_paths(read_toml(file), file.parent))

    @classmethod
    def of_assignment(cls, assignment: str) -> Layer:
        key, equals, value = assignment.partition("=")
        # Quotes are optional around text.
        for line in (f"{key} = {value}", f"{key} = '''{value}'''") if equals else ():
            try:
                return cls(with_absolute_paths(tomllib.loads(line), Path.cwd()), _parts(key))
            except tomllib.TOMLDecodeError:
                continue
        raise UserError(
            f"--set takes KEY=VALUE, such as gan.total_kimg=50, and not '{assignment}'."
        )

    @property
    def is_saved_run(self) -> bool:
        """Whether it is a run's config.toml, which spells out settings of every kind."""
        return self.table.keys() >= _IN_EVERY_SAVED_RUN

    def over(self, base: Table, preset: Table) -> Table:
        of_outside_sets = [
            ("outside", name, *table)
            for name in _entries(base.get("outside"))
            for table in [("labels", "rename"), ("labels", "only"), ("map",)]
        ]
        for whole in [*_WHOLE_TABLES, *of_outside_sets]:
            # A longer key names one entry, and leaves the others.
            key = self.key if self.key[: len(whole)] == whole else whole
            if isinstance(value_at(self.table, key), dict):
                # Unless the table itself is set, what the preset put there stays.
                anew = self.key == whole or self.is_saved_run
                base = with_value(base, key, {} if anew else value_at(preset, key) or {})
        return merged(base, self.table)


def as_assignments(settings: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Top-level keys may be dotted; deeper ones are names, which can hold dots."""
    lines = []
    for key, value in settings.items():
        name = prefix + _toml(str(key)) if prefix else key
        if isinstance(value, Mapping) and value and not _in_whole_table(name):
            lines += as_assignments(value, f"{name}.")
        else:
            lines.append(f"{name}={_toml(value)}")
    return lines


def require_within(assignments: Sequence[str], tables: Sequence[str]) -> None:
    """For a command that would ignore any other setting."""
    for assignment in assignments:
        if Layer.of_assignment(assignment).key[0] not in tables:
            raise UserError(
                f"This command takes settings of {', '.join(tables)}, not {assignment}."
            )


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"The settings file {path} cannot be read: {error}") from error


def merged(base: Table, *tables: Table) -> Table:
    result = dict(base)
    for key, value in (item for table in tables for item in table.items()):
        both = isinstance(value, dict) and value and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return result


def value_at(table: Any, key: Key) -> Any:
    for part in key:
        table = table.get(part) if isinstance(table, dict) else None
    return table


def with_value(table: Any, key: Key, value: object) -> Any:
    if not key:
        return value
    table = table if isinstance(table, dict) else {}
    return table | {key[0]: with_value(table.get(key[0]), key[1:], value)}


def named_paths(table: Table, above: Key = ()) -> Iterator[tuple[Key, Path]]:
    """Each setting that names a file or a folder."""
    for name, value in table.items():
        key = (*above, name)
        if isinstance(value, dict):
            yield from () if _holds_labels(key) else named_paths(value, key)
        elif _names_path(key, value):
            yield key, Path(str(value))


def with_absolute_paths(table: Table, folder: Path) -> Table:
    for key, path in named_paths(table):
        is_download = key == ("data",) and table["data"] == HAM10000
        if not is_download or (folder / path).exists():
            table = with_value(table, key, str((folder / path.expanduser()).resolve()))
    return table


def _entries(table: object) -> list[str]:
    return list(table) if isinstance(table, dict) else []


def _holds_labels(key: Key) -> bool:
    return key[-2:] in [("labels", "rename"), ("labels", "only")] or (key[0], *key[2:]) == (
        "outside",
        "map",
    )


def _names_path(key: Key, value: object) -> bool:
    if key[0] == "synthetic":
        return len(key) == 2 and value != ""
    if len(key) == 1 or (key[0] == "outside" and len(key) == 3):
        return key[-1] in PATH_KEYS and value != ""
    return key[-1] == "weights" and value not in ("pretrained", "random", "")


def _parts(dotted: str) -> Key:
    parts, table = [], tomllib.loads(f"{dotted} = 0")
    while isinstance(table, dict) and table:
        name, table = table.popitem()
        parts.append(name)
    return tuple(parts)


def _in_whole_table(dotted: str) -> bool:
    try:
        key = _parts(dotted)
        return key[:2] in _WHOLE_TABLES or (key[0] == "outside" and _holds_labels(key))
    except tomllib.TOMLDecodeError:
        return False  # the assignment is refused when it is read


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(str(k))} = {_toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str)
