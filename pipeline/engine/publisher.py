"""The files at the top of a run."""

import itertools
import shutil
from collections.abc import Iterable
from pathlib import Path

from lesionforge.data.writing import replacing
from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.storage import read_notes, write_json


class Publisher:
    """Copies results to the top of a run. A copy that someone has edited is set aside, not lost."""

    def __init__(self, top: Path, cache: Cache) -> None:
        self._top, self._digests = top, cache.digests
        self._record = cache.folder / "published.json"
        self._published = read_notes(self._record)

    def publish(self, folder: Path) -> list[str]:
        """Returns the names of the files in `folder`."""
        names = []
        for source in sorted(folder.rglob("[!.]*.*")):
            name = source.relative_to(folder).as_posix()
            target = self._top / name
            wanted, found = self._digests.of_files([str(source), str(target)])
            if wanted != found:
                self._withdraw(name)
                with replacing(target) as unfinished:
                    shutil.copyfile(source, unfinished)
            if self._published.get(name) != wanted:
                self._published[name] = wanted
                write_json(self._record, self._published)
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
        if target.exists() and self._digests.of(target) != self._published.get(name):
            spares = (target.with_stem(f"{target.stem}.edited-{n}") for n in itertools.count(1))
            target.rename(next(spare for spare in spares if not spare.exists()))
        target.unlink(missing_ok=True)
