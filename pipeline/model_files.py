"""Where a finished model's files are: in a run's cache, or in an exported folder."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data.errors import UserError, examples
from ensemble.stored import StoredMember
from pipeline.run import Run
from pipeline.storage import file_digest, read_json, read_notes

FORMAT_VERSION = 1
DESCRIPTION, CARD, NOVELTY = "model.json", "README.md", "novelty.safetensors"
SEEN_IDS, SEEN_PICTURES = "seen_ids.npy", "seen_pictures.npy"


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    description: dict[str, Any]
    members: list[StoredMember]
    run: Run | None = None
    is_current: bool = True

    def refuse_inside_data(self, path: Path) -> None:
        if self.run:
            self.run.config.refuse_inside_data(path)


def find_model(path: Path) -> ModelFiles:
    """In a run, or in an exported folder."""
    if (path / DESCRIPTION).exists():
        return _exported(path)
    run = Run.open(path)
    run.cache.trust_sources()
    if not (files := last_model(run)):
        raise UserError(
            f"This run has no finished model. Run: lesionforge --out {run.folder.quoted}"
        )
    if not files.is_current:
        print("The run is not up to date; this is the last finished model.", file=sys.stderr)
    return files


def last_model(run: Run) -> ModelFiles | None:
    """The last one that the run finished: later changes to the data do not take it away."""
    current = run.cache.entry(task := run.plan().results.model)
    if entry := current or run.cache.last_entry(task):
        description = read_json(entry.folder / DESCRIPTION)
        members = [StoredMember.from_json(m, run.cache.folder) for m in description["members"]]
        if all(run.cache.entry_at(file.parent.name) for member in members for file in member.files):
            return ModelFiles(entry.folder, description, members, run, current is not None)
    return None


def _exported(folder: Path) -> ModelFiles:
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
