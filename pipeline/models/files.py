"""Where a finished model's files are: in a run's cache, or in an exported folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionforge.data.errors import UserError, examples
from lesionforge.ensemble.stored import StoredMember
from lesionforge.pipeline.engine.storage import digest_of, file_digest, read_notes
from lesionforge.pipeline.settings.config import Config

FORMAT_VERSION = 2
DESCRIPTION, CARD, NOVELTY = "model.json", "README.md", "novelty.safetensors"
RUNTIME = "runtime.onnx"


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    description: dict[str, Any]
    members: list[StoredMember]
    config: Config | None = None
    """The settings of the run in which it lies, if it lies in one."""
    is_current: bool = True
    store: Path | None = None
    """The images of the run in which it lies, for finding copies of those that it has seen."""
    fingerprints: Path | None = None
    """The folder with the fingerprints of `store`, if the run has taken them."""

    @property
    def name(self) -> str:
        """Of its export's folder, or of the run in whose cache it lies."""
        return (self.folder.parents[1] if self.config else self.folder).resolve().name

    @property
    def mistakes(self) -> int:
        """How many photos a report may show. 0, if an export does not record its run's wish."""
        return self.config.report.mistakes if self.config else self.description.get("mistakes", 0)

    @property
    def has_runtime(self) -> bool:
        return RUNTIME in self.description.get("digests", {})

    def refuse_inside_data(self, path: Path) -> None:
        if self.config:
            self.config.refuse_inside_data(path)


def sealed(description: dict[str, Any]) -> dict[str, Any]:
    """With a digest of all that it says, since a changed threshold or class would go unnoticed."""
    content = {key: value for key, value in description.items() if key != "digest"}
    return content | {"digest": digest_of(content)}


def open_export(folder: Path) -> ModelFiles:
    description = read_notes(folder / DESCRIPTION)
    if not isinstance(description.get("format"), int):
        raise UserError(f"{folder / DESCRIPTION} is damaged, or not from lesionforge export.")
    if description["format"] > FORMAT_VERSION:
        raise UserError(f"{folder} was exported by a newer lesionforge. Upgrade to open it.")
    is_sealed = description["format"] > 1 or "digest" in description
    if "digests" not in description or (is_sealed and description != sealed(description)):
        raise UserError(f"In {folder}, '{DESCRIPTION}' was changed or is damaged. Copy it again.")
    digests = description["digests"]
    if damaged := [name for name in digests if file_digest(folder / name) != digests[name]]:
        raise UserError(f"In {folder}, {examples(damaged)} is missing or damaged. Copy it again.")
    return ModelFiles(
        folder, description, [StoredMember.from_json(m, folder) for m in description["members"]]
    )
