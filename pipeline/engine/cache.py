"""Finished tasks, stored under a hash of their settings and of their inputs' content."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from lesionforge.data.errors import UserError, examples
from lesionforge.data.sources.listing import is_image, may_be_table
from lesionforge.pipeline.engine.jobs import Call, Job
from lesionforge.pipeline.engine.storage import Digests, digest_of, read_notes, write_json
from lesionforge.pipeline.engine.tasks import ImagesIn, Output, Source, Task
from lesionforge.pipeline.settings.resolve import flatten

NOT_RUN_YET, WAITS = "not run yet", "reruns if"
_CONTENTS = "contents.json"
_ENTRY_NAME = re.compile(r"\w+-[0-9a-f]{24}(\.partial)?")


@dataclass(frozen=True)
class Entry:
    folder: Path
    digests: dict[str, str]

    @property
    def message(self) -> str:
        said = "message.txt" in self.digests
        return (self.folder / "message.txt").read_text("utf-8") if said else ""


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.digests = Digests(folder / "digests.json")
        self._last = read_notes(folder / "last.json")
        self._entries: dict[str, Entry | None] = {}
        self._keys: dict[Task, str] = {}
        self._sources: dict[str, str] = {}
        self._distrusted: set[str] = set()

    def key(self, task: Task) -> str | None:
        """`None` until everything that the task needs is done."""
        if task not in self._keys and all(map(self.entry, task.needs)):
            self._keys[task] = _key(task, self._identity(task))
        return self._keys.get(task)

    def entry(self, task: Task) -> Entry | None:
        key = self.key(task)
        return None if key is None or task.name in self._distrusted else self.entry_at(key)

    def last_identity(self, task: Task) -> dict[str, Any] | None:
        """The settings and inputs with which the task last finished."""
        return self._last.get(task.name)

    def last_entry(self, task: Task) -> Entry | None:
        """What the task gave when it last finished, whatever has changed since."""
        last = self.last_identity(task)
        return self.entry_at(_key(task, last)) if last else None

    def entry_at(self, key: str) -> Entry | None:
        if key not in self._entries:
            self._entries[key] = self._load(self.folder / key)
        return self._entries[key]

    def path(self, source: Source) -> Path:
        if isinstance(source, Output):
            return self.folder / str(self.key(source.task)) / source.file
        path = source.path if isinstance(source, ImagesIn) else source
        if not path.exists():
            raise UserError(f"{path} does not exist. If it has moved, give its new path.")
        return path

    def distrust(self, tasks: Iterable[Task]) -> None:
        """Treat these tasks as not done until they are stored again."""
        self._distrusted = {task.name for task in tasks}
        self._keys.clear()

    def forget_sources(self) -> None:
        """Look at the data again: it has changed since this start."""
        self._sources.clear()

    def trust_sources(self) -> None:
        """Take the data to be as the last start saw it, without looking at each file."""
        self._sources |= self._last.get("sources", {})

    def folders(self) -> list[Path]:
        """Of every entry, finished or not."""
        return [path for path in self.folder.glob("*/") if _ENTRY_NAME.fullmatch(path.name)]

    def work_folder(self, task: Task) -> Path:
        return self.folder / f"{self.key(task)}.partial"

    def call(self, task: Task, threads: int, device: str, graphs: bool = False) -> Call:
        job = Job(self.work_folder(task), threads, device, graphs, task.public_folder)
        reads = tuple(map(self.path, task.sources.values()))
        return Call(task.operation, job, task.arguments(self.path), reads)

    def discard(self, task: Task) -> None:
        shutil.rmtree(self.work_folder(task), ignore_errors=True)

    def store(self, task: Task, out: Path) -> Entry:
        key = str(self.key(task))
        folder, work = self.folder / key, self.work_folder(task)
        if folder.exists():
            shutil.rmtree(work / "replaced", ignore_errors=True)
            folder.rename(work / "replaced")
        out.rename(folder)
        # The contents file comes last: an entry without one counts as absent.
        files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
        names = [path.relative_to(folder).as_posix() for path in files]
        digests = dict(zip(names, self.digests.of_files(map(str, files)), strict=True))
        write_json(folder / _CONTENTS, digests)
        shutil.rmtree(work)
        entry = self._entries[key] = Entry(folder, digests)
        self._distrusted -= {task.name}
        return entry

    def remember(self, tasks: Iterable[Task]) -> None:
        """Note what each finished task was, so that its next rerun can say why."""
        done = {task.name: self._identity(task) for task in tasks if self.entry(task)}
        done["sources"] = self._last.get("sources", {}) | self._sources
        if self._last | done != self._last:
            self._last |= done
            write_json(self.folder / "last.json", self._last)
        self.digests.save()

    def reason(self, task: Task) -> str:
        """Why a task that is not done will run."""
        last, now = self.last_identity(task), self._identity(task)
        if task.name in self._distrusted:
            return "asked for with --only"
        if self.key(task) and self.work_folder(task).exists():
            return "resumes where it stopped"
        if last is None:
            return NOT_RUN_YET
        before, after = dict(flatten(last["settings"])), dict(flatten(now["settings"]))
        changes = [
            _change(key, before.get(key), after.get(key))
            for key in after | before
            if before.get(key) != after.get(key)
        ]
        waits_for = [need.name for need in task.needs if not self.entry(need)]
        inputs = now["inputs"] if waits_for else now["inputs"] | last["inputs"]
        changed = [name for name in inputs if last["inputs"].get(name) != now["inputs"].get(name)]
        if changed:
            changes.append(f"input {examples(changed)} changed")
        if last["version"] != task.operation.version:
            changes.append("this version of lesionforge computes it differently")
        if changes:
            return "; ".join(changes[:3]) + ("; and more" if len(changes) > 3 else "")
        if waits_for:
            return f"{WAITS} the result of {examples(waits_for, 2)} changes"
        return "its cached result is missing or damaged"

    def _identity(self, task: Task) -> dict[str, Any]:
        inputs = {}
        for name, source in task.sources.items():
            if not isinstance(source, Output):
                inputs[name] = self._source_digest(source)
            elif source.in_key and (entry := self.entry(source.task)):
                inputs[name] = entry.digests[source.file]
        settings = to_jsonable_python(task.settings, context={"digest": self._source_digest})
        return {"version": task.operation.version, "settings": settings, "inputs": inputs}

    def _source_digest(self, source: ImagesIn | Path) -> str:
        """A source that is out of reach, such as an unplugged disk, counts as unchanged."""
        path = source.path if isinstance(source, ImagesIn) else source
        name = _images_in(path) if isinstance(source, ImagesIn) else str(path)
        if name not in self._sources:
            if not path.exists():
                self._sources[name] = self._last.get("sources", {}).get(name, "absent")
            else:
                self._sources[str(path)], self._sources[_images_in(path)] = self._digests_of(path)
        return self._sources[name]

    def _digests_of(self, path: Path) -> tuple[str, str]:
        """With and without its tables, from one look at each file."""
        if path.is_file():
            digest = self.digests.of(path)
            return digest, digest
        files = images = self.digests.of_folder(path)
        if any(map(is_image, files)):  # else a table may hold the pixels
            images = {name: digest for name, digest in files.items() if not may_be_table(name)}
        whole, part = (digest_of([list(found), list(found.values())]) for found in (files, images))
        return whole, part

    def _load(self, folder: Path) -> Entry | None:
        digests = read_notes(folder / _CONTENTS)
        found = self.digests.of_files(str(folder / name) for name in digests)
        return Entry(folder, digests) if digests and found == list(digests.values()) else None


def _images_in(path: Path) -> str:
    return f"images in {path}"


def _change(key: str, before: object, after: object) -> str:
    values = f" from {before} to {after}"
    return f"{key} changed{values if len(values) < 100 else ''}"


def _key(task: Task, identity: dict[str, Any]) -> str:
    return f"{task.operation.function.rpartition(':')[2]}-{digest_of(identity)}"
