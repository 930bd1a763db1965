"""Finding the image file that a table's cell names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from lesionforge.data.sources.listing import IMAGE_SUFFIXES


class ImageIndex:
    """Ignores letter case, the kind of slash, a missing extension and folders above the data."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_loose_stem: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            stem = _without_suffix(_parts(path)[-1])
            self._by_stem[stem].append(path)
            self._by_loose_stem[_loose(stem)].append(path)

    def find(self, cell: str) -> list[str]:
        """The files that agree with most of `cell`, read from its end."""
        parts = _parts(cell)
        stem = _without_suffix(parts[-1])
        candidates = self._by_stem.get(stem) or self._by_loose_stem.get(_loose(stem), [])
        if len(candidates) < 2:
            return candidates
        agreement = [_agreement(parts, _parts(path)) for path in candidates]
        most = max(agreement)
        return [path for path, score in zip(candidates, agreement, strict=True) if score == most]


def image_ids(paths: Sequence[str]) -> list[str]:
    """An image's id is its file's stem, or its path where stems repeat."""
    stems = [_without_suffix(PurePath(path).name) for path in paths]
    uses = Counter(map(str.casefold, stems))
    return [
        stem if uses[stem.casefold()] == 1 else path
        for stem, path in zip(stems, paths, strict=True)
    ]


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def _parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")


def _loose(stem: str) -> str:
    """Spreadsheets turn `007` into `7` or `7.0`; ISIC 2019 marks some ids as downsampled."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", stem)
    return number[1] if number else stem.removesuffix("_downsampled")


def _agreement(cell: list[str], path: list[str]) -> tuple[int, bool]:
    folders = 0
    for wanted, found in zip(cell[-2::-1], path[-2::-1], strict=False):
        if wanted != found:
            break
        folders += 1
    return folders, cell[-1] == path[-1]
