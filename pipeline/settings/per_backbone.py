"""Entries of `train.per_backbone` that would do nothing."""

import difflib
from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from lesionforge.data.errors import UserError, examples
from lesionforge.data.settings import Several
from lesionforge.nets.hub import is_hub_name
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.layers import Layer, Table, value_at


def refuse_unused_entries(
    config: Config, layers: Sequence[Layer], start: Table, preset: Table
) -> None:
    """Only new entries are checked: presets and saved runs keep some for backbones not in use."""
    known = {*_entries(preset), *_listed(preset), *_listed(start), *_defined(start)}
    for layer in layers:
        known |= _listed(layer.table)
        if not layer.key:  # a file may define backbones for a later command to choose from
            known |= _defined(layer.table)
    for layer in layers:
        for name, entry in _entries(layer.table).items():
            is_as_saved = not layer.key and entry == _entries(start).get(name)
            if layer.is_saved_run or is_as_saved:
                continue
            if name not in known:
                raise _unknown(name, config.train.backbones)
            if _parts(name) and entry.keys() & {"model", "weights"}:
                raise UserError(
                    f"'{name}' has no model or weights of its own. Set them for its backbones, "
                    f"as in train.per_backbone.{_parts(name)[0]}.weights."
                )


def _unknown(name: str, backbones: Sequence[str]) -> UserError:
    trained = [part for backbone in backbones for part in [backbone, *_parts(backbone)]]
    close = difflib.get_close_matches(name.lower(), trained, n=1)
    return UserError(
        f"train.per_backbone names '{name}', but the backbones are {examples(backbones, 10)}. "
        + (f"Did you mean '{close[0]}'? If not, add" if close else "Add")
        + " it to train.backbones."
    )


def _entries(table: Table) -> dict[str, Table]:
    entries = value_at(table, ("train", "per_backbone"))
    named = entries.items() if isinstance(entries, dict) else ()
    return {name: entry for name, entry in named if isinstance(entry, dict)}


def _defined(table: Table) -> set[str]:
    return {name for name, entry in _entries(table).items() if "model" in entry}


def _listed(table: Table) -> set[str]:
    try:
        names = TypeAdapter(Several[str]).validate_python(value_at(table, ("train", "backbones")))
    except ValidationError:
        return set()
    return {part for name in names for part in [name, *_parts(name)]}


def _parts(name: str) -> list[str]:
    """The backbones under a classical member such as `svm:vgg16+resnet18`."""
    _, colon, parts = name.partition(":")
    return parts.split("+") if colon and not is_hub_name(name) else []
