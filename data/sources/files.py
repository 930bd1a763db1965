"""A data set's files by name, whether they lie in a folder, an archive or a table of pixels.

No member of an archive is written under its own name, so none can escape a folder.
"""

import io
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Self

from lesionforge.data.errors import UserError
from lesionforge.data.limits import MAX_FILE_BYTES, MAX_UNPACKED_BYTES, require_space
from lesionforge.data.sources.listing import (
    CONTAINER_SUFFIXES,
    as_text,
    is_archive,
    is_clutter,
    is_image,
    list_files,
    may_be_table,
)
from lesionforge.data.sources.pixel_tables import hmnist_images, is_hmnist, medmnist_images

_ENCRYPTED = 1


class DataFiles(ExitStack):
    """A context manager. A member of an archive is named `archive.zip/member.jpg`."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root
        self._readers: dict[str, Callable[[], bytes]] = {}
        self._containers: dict[str, Callable[[], IO[bytes]]] = {}
        self.unread: dict[str, str] = {}
        """Containers that gave nothing, each with the reason."""

    def __enter__(self) -> Self:
        on_disk = list_files(self._root)
        for name, path in on_disk.items():
            if not is_archive(name):
                self._readers[name] = partial(_read_file, path)
            elif name.lower().endswith(CONTAINER_SUFFIXES):
                self._containers[name] = partial(_open_file, path)
            elif not name.lower().endswith(".npz"):
                self._add_archive(name, Path(path))
        self._add_containers()
        if not self._has_images:  # pixel tables are small copies, of use only without originals
            self._add_pixel_table(on_disk)
        return self

    @cached_property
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

    @property
    def _has_images(self) -> bool:
        return any(map(is_image, self._readers))

    def _add_archive(self, name: str, path: Path) -> None:
        try:
            source = path if name.lower().endswith(".zip") else self._tar_as_zip(name, path)
            self._add_zip(name, source, unpacked=0, outermost=True)
        except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
            raise UserError(
                f"The archive {name} is damaged or incomplete ({error}). Download it again."
            ) from error

    def _add_zip(self, name: str, source: Path | IO[bytes], unpacked: int, outermost: bool) -> int:
        """Returns the bytes that it unpacks to. Dataverse serves zip files inside one more."""
        archive = self.enter_context(zipfile.ZipFile(source))
        for member in archive.infolist():
            unpacked = _check_size(name, member.filename, member.file_size, unpacked)
            parts = [part for part in member.filename.replace("\\", "/").split("/") if part != "."]
            if member.is_dir() or any(map(is_clutter, parts)):
                continue
            inner = "/".join([name, *parts])
            if outermost and inner.lower().endswith(".zip") and not member.flag_bits & _ENCRYPTED:
                spool = self._unpacked(inner, archive, member)
                unpacked = self._add_zip(inner, spool, unpacked, outermost=False)
            elif inner.lower().endswith(CONTAINER_SUFFIXES):
                self._containers[inner] = partial(self._unpacked, inner, archive, member)
            else:
                self._readers[inner] = partial(archive.read, member)
        return unpacked

    def _unpacked(self, name: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
        spool = self._spool(name, member.file_size)
        with archive.open(member) as content:
            shutil.copyfileobj(content, spool)
        return spool

    def _add_containers(self) -> None:
        """Beside image files, an HDF5 file repeats them or holds a model's weights."""
        has_files = self._has_images
        for name, opened in self._containers.items():
            try:
                if name.lower().endswith(".parquet"):
                    self._add_parquet(name, self.enter_context(opened()))
                elif has_files:
                    self.unread[name] = "the image files beside it are read instead"
                else:
                    from lesionforge.data.sources.containers import hdf5_pictures

                    pictures = hdf5_pictures(name, self.enter_context(opened()), self)
                    self._readers |= {f"{name}/{member}": read for member, read in pictures.items()}
            except (
                OSError,
                ValueError,
                NotImplementedError,
                zipfile.BadZipFile,
                zlib.error,
            ) as error:
                raise UserError(
                    f"{name} is damaged or incomplete ({error}). Download it again."
                ) from error

    def _add_parquet(self, name: str, source: IO[bytes]) -> None:
        from lesionforge.data.sources.containers import ROWS_TABLE, ParquetPictures

        pictures = ParquetPictures(source)
        table = pictures.table()
        self._readers[f"{name}/{ROWS_TABLE}"] = lambda: table.to_csv(index=False).encode()
        if not pictures.column:
            return
        # Parquet can only be read in order; its copy can be read in any.
        spool = self._spool(name, source.seek(0, io.SEEK_END))
        with zipfile.ZipFile(spool, "w") as copy:
            for file, content in zip(table["file_name"], pictures.contents(), strict=True):
                copy.writestr(file, content)
        self._add_zip(name, spool, unpacked=0, outermost=False)

    def _tar_as_zip(self, name: str, path: Path) -> IO[bytes]:
        """A compressed tar can only be read in order; its copy can be read in any."""
        spool, unpacked = self._spool(name, path.stat().st_size), 0
        with tarfile.open(path) as tar, zipfile.ZipFile(spool, "w") as copy:
            for member in tar:
                unpacked = _check_size(name, member.name, member.size, unpacked)
                if member.isfile() and (content := tar.extractfile(member)):
                    with copy.open(as_text(member.name), "w", force_zip64=True) as target:
                        shutil.copyfileobj(content, target)
        return spool

    def _spool(self, name: str, size: int) -> IO[bytes]:
        advice = "Unpack it and give --data that folder."
        require_space(Path(tempfile.gettempdir()), size, f"Reading {name}", advice)
        return self.enter_context(tempfile.TemporaryFile())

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


def _open_file(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def _read_file(path: str) -> bytes:
    return Path(path).read_bytes()


def _check_size(archive: str, member: str, member_bytes: int, bytes_so_far: int) -> int:
    too_large = member_bytes > MAX_FILE_BYTES and (is_image(member) or may_be_table(member))
    if too_large or bytes_so_far + member_bytes > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{archive} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB, or holds an image "
            f"or table of more than {MAX_FILE_BYTES // 10**9} GB. Unpack the part that you need."
        )
    return bytes_so_far + member_bytes
