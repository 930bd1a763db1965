"""A data set's files by name, whether they lie in a folder, an archive or a table of pixels.

Archives are read in place and never unpacked, so no member's name reaches the file system.
"""

import io
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Self

from data.errors import UserError
from data.listing import is_archive, is_clutter, is_image, list_files, may_be_table
from data.pixel_tables import hmnist_images, is_hmnist, medmnist_images

MAX_UNPACKED_BYTES = 200 * 10**9
MAX_FILE_BYTES = 10**9


class DataFiles(ExitStack):
    """A context manager. A member of an archive is named `archive.zip/member.jpg`."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root
        self._readers: dict[str, Callable[[], bytes]] = {}

    def __enter__(self) -> Self:
        on_disk = list_files(self._root)
        for name, path in on_disk.items():
            if not is_archive(name):
                self._readers[name] = Path(path).read_bytes
            elif not name.lower().endswith(".npz"):
                self._add_archive(name, Path(path))
        if not self.images:  # pixel tables are small copies, of use only without the originals
            self._add_pixel_table(on_disk)
        return self

    @property
    def images(self) -> list[str]:
        return sorted(filter(is_image, self._readers))

    @property
    def tables(self) -> list[str]:
        return sorted(filter(may_be_table, self._readers))

    def read(self, name: str) -> bytes:
        try:
            return self._readers[name]()
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise OSError(f"cannot be unpacked: {error}") from error

    def _add_archive(self, name: str, path: Path) -> None:
        try:
            source = path if name.lower().endswith(".zip") else self._tar_as_zip(name, path)
            archive = self.enter_context(zipfile.ZipFile(source))
        except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
            raise UserError(
                f"The archive {name} is damaged or incomplete ({error}). Download it again."
            ) from error
        unpacked = 0
        for member in archive.infolist():
            unpacked = _check_size(name, member.file_size, unpacked)
            parts = [part for part in member.filename.replace("\\", "/").split("/") if part != "."]
            if not member.is_dir() and not any(map(is_clutter, parts)):
                self._readers["/".join([name, *parts])] = partial(archive.read, member)

    def _tar_as_zip(self, name: str, path: Path) -> IO[bytes]:
        """A compressed tar can only be read in order; its copy can be read in any."""
        spool, unpacked = self.enter_context(tempfile.TemporaryFile()), 0  # noqa: SIM115
        with tarfile.open(path) as tar, zipfile.ZipFile(spool, "w") as copy:
            for member in tar:
                unpacked = _check_size(name, member.size, unpacked)
                if member.isfile() and (content := tar.extractfile(member)):
                    with copy.open(member.name, "w") as target:
                        shutil.copyfileobj(content, target)
        return spool

    def _add_pixel_table(self, on_disk: dict[str, str]) -> None:
        arrays = [name for name in on_disk if name.lower().endswith(".npz")]
        tables = [name for name in self.tables if is_hmnist(self.read(name))]
        if len(arrays + tables) > 1:
            raise UserError(f"Give --data one of these files: {', '.join(arrays + tables)}.")
        for name in arrays + tables:
            if arrays:
                images = medmnist_images(Path(on_disk[name]))
            else:
                images = hmnist_images(io.BytesIO(self.read(name)))
            self._readers = {f"{name}/{member}": read for member, read in images}


def _check_size(archive: str, member_bytes: int, bytes_so_far: int) -> int:
    if member_bytes > MAX_FILE_BYTES or bytes_so_far + member_bytes > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{archive} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB, or holds a file of "
            f"more than {MAX_FILE_BYTES // 10**9} GB. Unpack what you need and give that folder."
        )
    return bytes_so_far + member_bytes
