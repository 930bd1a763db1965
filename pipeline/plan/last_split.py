"""The split that a run made last, from which the next one takes its groups' places."""

from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel, model_serializer
from pydantic_core import to_jsonable_python

from lesionforge.pipeline.engine.cache import Cache
from lesionforge.pipeline.engine.storage import digest_of
from lesionforge.pipeline.engine.tasks import Task


class LastSplit(BaseModel):
    folder: Path | None
    rules: str
    """A digest of the settings that it was made with. Places carry over only under the same."""
    rules_now: str

    @model_serializer
    def _outside_key(self) -> None:
        """In the task's key, each split would put itself out of date."""


def last_split(cache: Cache, split: Task) -> LastSplit:
    rules_now = _rules(to_jsonable_python(split.settings["split"]), split.inputs)
    entry, last = cache.last_entry(split), cache.last_identity(split)
    if not (entry and last):
        return LastSplit(folder=None, rules="", rules_now=rules_now)
    rules = _rules(last["settings"]["split"], last["inputs"])
    return LastSplit(folder=entry.folder, rules=rules, rules_now=rules_now)


def _rules(settings: object, inputs: Collection[str]) -> str:
    return digest_of([settings, "split_file" in inputs])
