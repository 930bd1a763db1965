"""The unit of caching: an operation, with its inputs and settings."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Operation:
    """A kind of task. Tests follow each one to its function: see docs/architecture.md."""

    function: str
    """`module:function` under `pipeline`. By name, so that planning imports no heavy library."""
    stage: str
    version: int
    """Raise it whenever the function would now give another result."""
    outputs: tuple[str, ...] = ()
    """The files that it always writes, and that other tasks may read."""
    takes_all_cores: bool = False
    publishes_while_running: bool = False

    def load(self) -> Callable[..., None]:
        return pkgutil.resolve_name(f"lesionforge.pipeline.{self.function}")

    def in_stage(self, stage: str) -> Operation:
        return replace(self, stage=stage)


@dataclass(frozen=True)
class Output:
    """A file that another task writes."""

    task: Task
    file: str
    in_key: bool = True

    def __post_init__(self) -> None:
        if self.file not in self.task.operation.outputs:
            raise KeyError(f"The task '{self.task.name}' declares no output {self.file}.")

    def outside_key(self) -> Output:
        """For a pool of images, say, whose used rows a table already names by their digests."""
        return replace(self, in_key=False)


@dataclass(frozen=True)
class ImagesIn:
    """A data folder, for a task to which its label tables do not matter."""

    path: Path


Source = Output | ImagesIn | Path
Group = dict[str, Source]
"""Inputs whose number varies, such as each member's weights."""
Inputs = dict[str, Source | Group]


@dataclass(frozen=True, eq=False)
class Task:
    """Its function gets the job, each setting, each input as `NAME_path`, and each group."""

    name: str
    operation: Operation
    inputs: Mapping[str, Source | Group]
    settings: Mapping[str, Any] = field(default_factory=dict)
    captions: Mapping[str, Any] = field(default_factory=dict)
    """Like settings, but they only label the result, so a change of them reruns nothing."""
    after: tuple[Task, ...] = ()
    """Tasks whose result decides what this one is."""
    public_folder: str = ""
    """Where its public files appear, below the top of the run."""
    changes_plan: bool = False
    """Whether the plan must be made again once this is done."""
    speaks_last: bool = False
    """Whether its message waits for the end of the run."""

    def __getitem__(self, file: str) -> Output:
        return Output(self, file)

    @property
    def stage(self) -> str:
        return self.operation.stage

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Every input by its name, whether or not it is in a group."""
        sources: dict[str, Source] = {}
        for name, source in self.inputs.items():
            sources |= source if isinstance(source, dict) else {name: source}
        return sources

    @cached_property
    def needs(self) -> list[Task]:
        outputs = [source.task for source in self.sources.values() if isinstance(source, Output)]
        return list(dict.fromkeys([*outputs, *self.after]))

    def arguments(self, locate: Callable[[Source], Path]) -> dict[str, Any]:
        arguments = {**self.settings, **self.captions}
        for name, source in self.inputs.items():
            if isinstance(source, dict):
                arguments[name] = {key: locate(part) for key, part in source.items()}
            else:
                arguments[f"{name.replace(' ', '_')}_path"] = locate(source)
        return arguments


def with_needs(goals: Iterable[Task]) -> list[Task]:
    """These tasks and all that they need, each after those it needs."""
    ordered: dict[Task, None] = {}

    def add(task: Task) -> None:
        if task not in ordered:
            for need in task.needs:
                add(need)
            ordered[task] = None

    for goal in goals:
        add(goal)
    return list(ordered)
