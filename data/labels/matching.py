"""Finding the image file that a table's cell names."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from urllib.parse import unquote

from lesionforge.data.pixels.formats import IMAGE_SUFFIXES, is_usual

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-(?=.)")


class ImageIndex:
    """Ignores letter case, the kind of slash, a missing extension and folders above the data."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_stem[_stem(path)].append(path)

    def find(self, cell: str) -> list[str]:
        """The files that agree with most of `cell`, read from its end."""
        stem = _stem(cell)
        if not (candidates := self._by_stem.get(stem)):
            candidates = self._by_loose_stem.get(_loose(stem)) or self._by_stem.get(_loose(stem))
        if not candidates and ("%" in cell or "?" in cell or "-" in stem):
            cell = _without_web_additions(cell)
            stem = _stem(cell)
            candidates = self._by_stem.get(stem) or self._by_stem.get(_UPLOAD_PREFIX.sub("", stem))
        if len(candidates or ()) < 2:
            return candidates or []
        parts = _parts(cell)
        agreement = {path: _agreement(parts, _parts(path)) for path in candidates or ()}
        most = max(agreement.values())
        return [path for path, score in agreement.items() if score == most]

    @cached_property
    def _by_loose_stem(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        for stem, paths in self._by_stem.items():
            if (loose := _loose(stem)) != stem or stem.isdecimal():
                index[loose] += paths
        return index


def image_ids(paths: Sequence[str]) -> list[str]:
    """An image's id is its file's stem, or its path where stems repeat."""
    stems = [_without_suffix(os.path.basename(path)) for path in paths]
    uses = Counter(map(str.casefold, stems))
    return [
        stem if uses[stem.casefold()] == 1 else path
        for stem, path in zip(stems, paths, strict=True)
    ]


def _stem(path: str) -> str:
    name = path.rpartition("/")[2].rpartition("\\")[2]
    return _without_suffix(unicodedata.normalize("NFC", name).casefold())


def _without_web_additions(cell: str) -> str:
    """Labelling tools give a file as an address, with escapes and perhaps a query."""
    address = unquote(cell)
    query = address.rpartition("=")[2]
    return query if query.lower().endswith(IMAGE_SUFFIXES) else address.partition("?")[0]


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def _parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")


def _loose(stem: str) -> str:
    """Spreadsheets turn `007` into `7` or `7.0`; ISIC 2019 marks some ids as downsampled."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", stem)
    return number[1] if number else stem.removesuffix("_downsampled")


def _agreement(cell: list[str], path: list[str]) -> tuple[int, bool, bool]:
    folders = 0
    for wanted, found in zip(cell[-2::-1], path[-2::-1], strict=False):
        if wanted != found:
            break
        folders += 1
    # Sets often bring each photo twice, as with a JPEG beside its DICOM or raw file.
    return folders, cell[-1] == path[-1], is_usual(path[-1])
