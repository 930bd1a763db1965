"""`--start-from MODEL`, as settings: its members become the backbones, and its memory is kept."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from lesionforge.data.errors import UserError, examples
from lesionforge.gan.settings import SHAPE_SETTINGS
from lesionforge.nets.descriptions import read_description
from lesionforge.pipeline.commands.paths import AnyPath, existing
from lesionforge.pipeline.models.files import ModelFiles
from lesionforge.pipeline.runs.finding import find_model
from lesionforge.pipeline.runs.run import Run
from lesionforge.pipeline.sources.gan import training as gan_training

_BY_THE_SIZE_OF_THE_DATA = ("steps", "frozen_steps")


def settings_to_start_from(model: AnyPath) -> dict[str, Any]:
    files = find_model(existing(model).resolve())
    if classical := [member.name for member in files.members if member.bodies]:
        raise UserError(f"A run cannot start from the classical classifier {examples(classical)}.")
    uses: Counter[str] = Counter()
    backbones = {}
    for member in files.members:
        uses[member.name] += 1
        name = member.name if uses[member.name] == 1 else f"{member.name}_{uses[member.name]}"
        recipe = {k: v for k, v in member.recipe.items() if k not in _BY_THE_SIZE_OF_THE_DATA}
        backbones[name] = (
            {"levels": []} | recipe | {"weights": str(member.weights), "keep_head": True}
        )
    start = {"seen": str(files.folder), "images": str(files.store or ""), "generator": ""}
    settings: dict[str, Any] = {
        "train": {"backbones": list(backbones), "per_backbone": backbones},
        "start": start,
    }
    if generator := _generator_of(files, existing(model)):
        shape = json.loads(read_description(generator))["settings"]
        settings["gan"] = {key: shape[key] for key in SHAPE_SETTINGS}
        start["generator"] = str(generator)
    return settings


def _generator_of(files: ModelFiles, path: Path) -> Path | None:
    """An export holds none, and that of a stale run may have seen more than its model."""
    if files.config is None or not files.is_current:
        return None
    run = Run.open(path)
    run.cache.trust_sources()
    entry = run.cache.entry(gan_training(run.plan().first_fold.fold))
    return entry.folder / "generator.safetensors" if entry else None
