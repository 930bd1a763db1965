"""What the folders that images lie in say about them."""

import re
from dataclasses import dataclass

import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import is_diagnosis
from lesionforge.data.labels.parts import part_and_rest, part_in_path
from lesionforge.data.labels.photo_kinds import are_photo_kinds
from lesionforge.data.sources.listing import is_archive

FOLDER = "folder"
"""As `labels.label_column`: take the folders, whatever the tables hold."""
_PIECE = re.compile(r"(?i).*(?:part|fold|batch|shard|chunk)[\W_]*\d+(?:\W.*)?")


@dataclass(frozen=True)
class Level:
    """One depth of folders whose names tell images apart."""

    number: int
    """Counted from 1, for the first image that has it."""
    names: pd.Series
    """By path, without words such as `train`. Empty where an image lies less deep."""

    @property
    def distinct(self) -> list[str]:
        return [name for name in self.names.unique() if name]

    @property
    def has_diagnoses(self) -> bool:
        return 2 * sum(map(is_diagnosis, self.distinct)) > len(self.distinct)

    @property
    def is_numbered(self) -> bool:
        return len({re.sub(r"\d+", "0", name).casefold() for name in self.distinct}) == 1


class Folders:
    def __init__(self, images: list[str]) -> None:
        self._of_image = pd.Series([path.rpartition("/")[0] for path in images], images)
        folders = self._of_image.unique()
        parts = {folder: part_in_path(folder) for folder in folders}
        self.parts = self._of_image.map(parts)
        """Each image's part of the split. A word that all of them share gives none."""
        if self.parts.nunique() == 1:
            self.parts = self.parts.map(lambda _: "")
        self.levels = self._levels({folder: _names_in(folder) for folder in folders})

    def classes(self, wanted_level: int = 0) -> Level | None:
        """Refuses where two levels could each hold them."""
        if wanted_level:
            return self._level_at(wanted_level)
        possible = [level for level in self.levels if not self.objection(level)]
        plain = [level for level in possible if not level.is_numbered] or possible
        if len(plain) < 2 or plain[0].has_diagnoses:
            return next(iter(plain), None)
        upper, rivals = (
            plain[0],
            [level for level in plain[1:] if level.has_diagnoses or _cross(plain[0], level)],
        )
        if len(rivals) == 1 and rivals[0].has_diagnoses and _cross(upper, rivals[0]):
            return rivals[0]
        if not rivals:
            return upper
        ways = [
            f"  {examples(level.distinct)}: --set labels.folder_level={level.number}"
            for level in [upper, *rivals]
        ]
        raise UserError(
            "\n".join(["Several levels of folders could be the classes. Choose:", *ways])
        )

    def objection(self, level: Level) -> str:
        """Why these cannot be the classes. Empty if they can."""
        names = level.distinct
        if level.has_diagnoses:
            return ""
        if all(_PIECE.fullmatch(name) or is_archive(name) for name in names):
            return "its folders are pieces of one set"
        if are_photo_kinds(names):
            return "its folders are kinds of photo"
        if self.parts.any() and (level.names.groupby(self.parts).nunique() == 1).all():
            return "its folders follow the split"
        if len(names) >= 10 and level.names.value_counts().max() <= 6:
            return "its folders hold a few images each"
        return ""

    def _levels(self, names_in: dict[str, list[tuple[int, str]]]) -> list[Level]:
        levels = []
        for depth in range(max(map(len, names_in.values()))):
            here = {folder: own[depth] for folder, own in names_in.items() if depth < len(own)}
            if len({name for _, name in here.values()}) > 1:
                names = self._of_image.map({folder: name for folder, (_, name) in here.items()})
                levels.append(Level(next(iter(here.values()))[0], names.fillna("")))
        return levels

    def _level_at(self, number: int) -> Level:
        if level := next((level for level in self.levels if level.number == number), None):
            return level
        known = [f"{level.number} ({examples(level.distinct, 2)})" for level in self.levels]
        raise UserError(
            f"labels.folder_level is {number}, but the levels whose folders differ are: "
            f"{', '.join(known) or 'none'}."
        )


def _names_in(folder: str) -> list[tuple[int, str]]:
    """Each name with its level, leaving out `train` and its like."""
    names = [part_and_rest(name)[1] for name in folder.split("/")]
    return [(number, name) for number, name in enumerate(names, 1) if name]


def _cross(upper: Level, lower: Level) -> bool:
    """Whether the same names lie under different folders, so that neither refines the other."""
    parents = upper.names[lower.names != ""].groupby(lower.names).nunique()
    return bool((parents > 1).mean() >= 0.5)
