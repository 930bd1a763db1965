"""HAM10000's official files, fetched once into the user's cache."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from lesionforge.data.errors import UserError
from lesionforge.data.limits import require_space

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
    import pooch
    from filelock import FileLock

    folder = download_folder()
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = folder / ".unfinished"  # hidden, so that a part is never taken for data
    say(HAM10000_LICENCE)
    pooch.get_logger().setLevel("WARNING")
    with FileLock(folder / ".lock"):
        shutil.rmtree(unfinished, ignore_errors=True)
        missing = [file for file in FILES if not _is_there(folder / file.name, file.size)]
        require_space(folder, sum(f.size for f in missing), "The download", "Make room there.")
        for file in missing:
            say(f"Downloading {file.name} ({file.size / 1e6:,.0f} MB) to {folder}")
            fetch = pooch.HTTPDownloader(progressbar=True, headers={"User-Agent": "lesionforge"})
            try:
                path = pooch.retrieve(
                    SERVER + file.address,
                    f"md5:{file.md5}",
                    file.name,
                    unfinished,
                    downloader=fetch,
                )
            except ValueError as error:
                raise _failed(file, "its checksum is wrong, so it was thrown away") from error
            except OSError as error:
                raise _failed(file, str(error)[:200]) from error
            Path(path).replace(folder / file.name)


def _is_there(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def _failed(file: RemoteFile, cause: str) -> UserError:
    return UserError(
        f"Could not download {file.name}: {cause}.\nRun the command again; finished files are "
        "kept. Or fetch them from https://doi.org/10.7910/DVN/DBW86T and give --data their folder."
    )
