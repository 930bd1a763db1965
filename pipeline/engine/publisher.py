"""The files at the top of a run."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from lesionforge.data.writing import patiently, replacing, set_aside
from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.storage import read_notes, write_json


class Publisher:
    """Copies results to the top of a run. A copy that someone has edited is set aside, not lost."""

    def __init__(self, top: Path, cache: Cache) -> None:
        self._top, self._digests = top, cache.digests
        # Not in the cache, which may be deleted: its results must come down all the same.
        self._record = top / ".published.json"
        earlier = cache.folder / "published.json"  # where version 0.1.0 kept it
        self._published = read_notes(self._record if self._record.exists() else earlier)

    def owns(self, name: str) -> bool:
        return name in self._published

    def is_unedited(self, name: str) -> bool:
        return self._digests.of(self._top / name) == self._published.get(name)

    def publish(self, folder: Path) -> list[str]:
        """Returns the names of the files in `folder`."""
        names = []
        for source in sorted(folder.rglob("[!.]*.*")):
            name = source.relative_to(folder).as_posix()
            target = self._top / name
            wanted, found = self._digests.of_files([str(source), str(target)])
            if wanted != found:
                self._withdraw(name)
            # On record before it is up, so that no crash leaves a result that nobody takes down.
            if self._published.get(name) != wanted or not self._record.exists():
                self._published[name] = wanted
                write_json(self._record, self._published)
            if wanted != found:
                with replacing(target) as unfinished:
                    shutil.copyfile(source, unfinished)
            names.append(name)
        return names

    def keep_only(self, names: Iterable[str]) -> None:
        """Take down results of other settings. The cache still has them."""
        for name in set(self._published) - set(names):
            self._withdraw(name)
            del self._published[name]
            write_json(self._record, self._published)

    def _withdraw(self, name: str) -> None:
        target = self._top / name
        if target.exists() and not self.is_unedited(name):
            set_aside(target)
        patiently(lambda: target.unlink(missing_ok=True))
