"""HAM10000's official files, fetched once into the user's cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from lesionforge.data.errors import UserError
from lesionforge.data.limits import require_space
from lesionforge.data.writing import patiently

HAM10000 = "ham10000"
HAM10000_LICENCE = (
    "HAM10000 is by Tschandl, Rosendahl and Kittler (doi:10.7910/DVN/DBW86T), under CC BY-NC 4.0: "
    "for non-commercial use, with credit."
)
SERVER = "https://dataverse.harvard.edu/api/access/datafile/"


@dataclass(frozen=True)
class RemoteFile:
    name: str
    address: str
    size: int
    md5: str


FILES = (
    RemoteFile(
        "HAM10000_metadata.csv",
        "4338392?format=original",
        690_218,
        "8f85fb1aa29d80a2797247e434deb79d",
    ),
    RemoteFile(
        "HAM10000_images_part_1.zip", "3172585", 1_366_522_108, "4639bfa73ab251610530a97c898e6e46"
    ),
    RemoteFile(
        "HAM10000_images_part_2.zip", "3172584", 1_403_566_547, "da43d6cc50f6613013be07e8986b384b"
    ),
)


def download_folder() -> Path:
    return user_cache_path("lesionforge") / HAM10000


def download(say: Callable[[str], None]) -> None:
    """Fetch what is not there yet. A file appears only whole, and with the right checksum."""
    from filelock import FileLock

    from lesionforge.data.sources.fetching import fetch

    folder = download_folder()
    unfinished = folder / ".unfinished"  # hidden, so that a part is never taken for data
    unfinished.mkdir(parents=True, exist_ok=True)
    say(HAM10000_LICENCE)
    with FileLock(folder / ".lock"):
        missing = [file for file in FILES if not _is_there(folder / file.name, file.size)]
        parts = {file: unfinished / file.name for file in missing}
        fetched = sum(part.stat().st_size for part in parts.values() if part.exists())
        needed = sum(file.size for file in missing) - fetched
        require_space(folder, needed, "The download", "Make room there.")
        for file, part in parts.items():
            say(f"Downloading {file.name} ({file.size / 1e6:,.0f} MB) to {folder}")
            try:
                fetch(SERVER + file.address, part, file.size, file.md5)
            except OSError as error:
                raise _failed(file, str(error)[:200]) from error
            patiently(partial(part.replace, folder / file.name))


def _is_there(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def _failed(file: RemoteFile, cause: str) -> UserError:
    return UserError(
        f"Could not download {file.name}: {cause}.\nRun the command again; it goes on from "
        "here. Or fetch them from https://doi.org/10.7910/DVN/DBW86T and give --data their folder."
    )
