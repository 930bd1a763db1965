"""Where a finished model's files are: in a run's cache, or in an exported folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionforge.data.errors import UserError, examples
from lesionforge.ensemble.stored import StoredMember
from lesionforge.pipeline.engine.storage import file_digest, read_notes
from lesionforge.pipeline.settings.config import Config

FORMAT_VERSION = 1
DESCRIPTION, CARD, NOVELTY = "model.json", "README.md", "novelty.safetensors"
SEEN_IDS, SEEN_PICTURES = "seen_ids.npy", "seen_pictures.npy"


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    description: dict[str, Any]
    members: list[StoredMember]
    config: Config | None = None
    """The settings of the run in which it lies, if it lies in one."""
    is_current: bool = True

    def refuse_inside_data(self, path: Path) -> None:
        if self.config:
            self.config.refuse_inside_data(path)


def open_export(folder: Path) -> ModelFiles:
    description = read_notes(folder / DESCRIPTION)
    if not isinstance(description.get("format"), int):
        raise UserError(f"{folder / DESCRIPTION} is damaged, or not from lesionforge export.")
    if description["format"] > FORMAT_VERSION:
        raise UserError(f"{folder} was exported by a newer lesionforge. Upgrade to open it.")
    digests = description["digests"]
    if damaged := [name for name in digests if file_digest(folder / name) != digests[name]]:
        raise UserError(f"In {folder}, {examples(damaged)} is missing or damaged. Copy it again.")
    return ModelFiles(
        folder, description, [StoredMember.from_json(m, folder) for m in description["members"]]
    )
