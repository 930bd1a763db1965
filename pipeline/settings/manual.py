"""Prints the manual's page on settings, docs/settings.md."""

import json
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from lesionforge.data.settings import Settings
from lesionforge.ensemble.settings import Training
from lesionforge.nets.settings import Backbone
from lesionforge.pipeline.settings.config import Config, OutsideSet

_INTRODUCTION = """# Settings

This page is generated from the typed settings by `python -m lesionforge.pipeline.settings.manual`.
The defaults below are those before a preset changes them; a run's `config.toml` holds its own.
[Presets](presets.md) says how to change them.
"""
_SHARED: dict[str, type[Settings]] = {
    "`outside.NAME`, which also has a `labels` of its own": OutsideSet,
    "Naming a network: in `gan`, `gate`, `compare.recipe` and `train.per_backbone.NAME`": Backbone,
    "Training: each `recipe`, and `train.per_backbone.NAME`": Training,
}


def manual() -> str:
    tables: dict[str, type[Settings]] = {"Top level": Config} | {
        f"`{name}`": type(field.default)
        for name, field in Config.model_fields.items()
        if isinstance(field.default, Settings)
    }
    tables |= _SHARED
    sections = [
        f"\n## {title}\n\n| Setting | Default | Meaning |\n|---|---|---|\n{''.join(_rows(model))}"
        for title, model in tables.items()
    ]
    return _INTRODUCTION + "".join(sections)


def _rows(model: type[Settings]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if not field.description:
            continue
        default = field.default.model if isinstance(field.default, Backbone) else field.default
        shown = (
            ""
            if field.is_required() or isinstance(default, Training)
            else f"`{json.dumps(default)}`"
        )
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        one_of = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        yield f"| `{name}` | {shown} | {field.description}{one_of} |\n"


if __name__ == "__main__":
    print(manual(), end="")
