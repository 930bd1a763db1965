"""What runs inside a worker's process."""

import importlib
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pipeline.machine import cores
from pipeline.tasks import Job


def call(function: str, *arguments: Any) -> Any:
    return _load(function)(*arguments)


def execute(function: str, job: Job, settings: Mapping[str, Any]) -> float:
    from threadpoolctl import threadpool_limits

    start, job = time.monotonic(), replace(job, threads=job.threads or cores())
    work = _load(function)  # first, because only libraries that are loaded can be limited
    job.out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(job.threads):
        work(job, **settings)
    return time.monotonic() - start


def _load(function: str) -> Any:
    module, name = function.split(":")
    return getattr(importlib.import_module(f"pipeline.{module}"), name)
