"""A member as files. It imports no torch, because `clean` and the report use it too."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lesionforge.nets.descriptions import read_description


@dataclass(frozen=True)
class StoredMember:
    name: str
    weights: Path
    bodies: Sequence[Path] = ()
    """The frozen backbones under a classical classifier; members share them."""

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return json.loads(read_description(self.weights))["recipe"]

    @property
    def preprocess(self) -> tuple[str, ...]:
        return tuple(self.recipe["preprocess"])

    @property
    def files(self) -> list[Path]:
        return [self.weights, *self.bodies]

    def to_json(self, name_of: Callable[[Path], str]) -> dict[str, Any]:
        return {"backbone": self.name, "files": list(map(name_of, self.files))}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any], folder: Path) -> StoredMember:
        weights, *bodies = (folder / name for name in fields["files"])
        return cls(fields["backbone"], weights, bodies)
