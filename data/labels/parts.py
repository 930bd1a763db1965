"""Which part of a split a folder, a table or a cell names."""

import re
from functools import lru_cache

_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
_RUN_TOGETHER = re.compile(rf"({'|'.join(_WORDS)})(set|data|dir|images|imgs)")


@lru_cache(4096)
def part_and_rest(name: str) -> tuple[str, str]:
    """`test` and `mel` for `mel_Test`. A name with no such word, or with two, names no part."""
    pieces = re.split(r"([\W_]+|\d+|(?<=[a-z])(?=[A-Z]))", name)
    words = [
        match[1] if (match := _RUN_TOGETHER.fullmatch(piece.casefold())) else piece.casefold()
        for piece in pieces
    ]
    parts = {_WORDS[word] for word in words if word in _WORDS}
    if len(parts) != 1:
        return "", name
    rest = "".join(piece for piece, word in zip(pieces, words, strict=True) if word not in _WORDS)
    return parts.pop(), rest.strip(" _-.")


def part_of_word(word: str) -> str:
    """`train`, `val` or `test`, however it was spelt; else the word itself."""
    part, rest = part_and_rest(word)
    return part if part and rest.casefold() in ("", "set", "data") else word


@lru_cache(4096)
def part_in_path(path: str) -> str:
    """That of the innermost name that has one."""
    return next(filter(None, (part_and_rest(name)[0] for name in reversed(path.split("/")))), "")
