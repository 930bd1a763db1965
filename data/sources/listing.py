"""Which files of a data folder count. Standard library only: every start lists the folder."""

import os
from pathlib import Path

from lesionforge.data.pixels.formats import IMAGE_SUFFIXES

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xls", ".jsonl", ".json")
CONTAINER_SUFFIXES = (".parquet", ".hdf5", ".h5")
"""Files that hold pictures, or in Parquet's case perhaps only a table."""
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".npz", *CONTAINER_SUFFIXES)
_NOT_SAMPLES = ("_superpixels", "_segmentation")


def is_image(path: str) -> bool:
    lower = path.lower()
    return lower.endswith(IMAGE_SUFFIXES) and not lower.rpartition(".")[0].endswith(_NOT_SAMPLES)


def may_be_table(path: str) -> bool:
    return path.lower().endswith(TABLE_SUFFIXES) or "." not in path.rpartition("/")[2]


def is_archive(path: str) -> bool:
    return path.lower().endswith(ARCHIVE_SUFFIXES)


def is_clutter(name: str) -> bool:
    """What operating systems, notebooks and Excel leave behind."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def as_text(name: str) -> str:
    """A file name can hold bytes that are not UTF-8, which no page or table could hold."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def list_files(root: Path) -> dict[str, str]:
    """Images, tables and archives: from the path below `root`, with slashes, to the full one."""
    if root.is_file():
        return {as_text(root.name): str(root)}
    found, visited = {}, set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not is_clutter(name) and os.path.realpath(os.path.join(folder, name)) not in visited
        )
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        for name in names:
            if not is_clutter(name) and (is_image(name) or may_be_table(name) or is_archive(name)):
                found[as_text(prefix + name)] = os.path.join(folder, name)
    return dict(sorted(found.items()))
