"""Telling apart tasks that a command plans several times over."""

from collections.abc import Collection
from dataclasses import replace

from lesionforge.pipeline.engine.tasks import Output, Source, Task


class Renamer:
    """Puts a prefix before the name of each task that is not among `kept`. No cache key changes."""

    def __init__(self, prefix: str, kept: Collection[str]) -> None:
        self._prefix, self._kept = prefix, kept
        self._renamed: dict[Task, Task] = {}

    def task(self, task: Task) -> Task:
        if task.name in self._kept:
            return task
        if task not in self._renamed:
            inputs = {
                name: {key: self._source(part) for key, part in source.items()}
                if isinstance(source, dict)
                else self._source(source)
                for name, source in task.inputs.items()
            }
            self._renamed[task] = replace(
                task,
                name=f"{self._prefix}, {task.name}",
                inputs=inputs,
                after=tuple(map(self.task, task.after)),
            )
        return self._renamed[task]

    def output(self, output: Output) -> Output:
        return replace(output, task=self.task(output.task))

    def _source(self, source: Source) -> Source:
        return self.output(source) if isinstance(source, Output) else source
