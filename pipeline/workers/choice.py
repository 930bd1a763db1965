"""Opening the workers that a command names."""

from contextlib import AbstractContextManager
from importlib.util import find_spec

from lesionforge.data.errors import UserError
from lesionforge.pipeline.workers.interface import Workers
from lesionforge.pipeline.workers.local import local_workers


def open_workers(scheduler: str | None = None) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return local_workers()
    if not find_spec("distributed"):
        raise UserError("--scheduler needs Dask: pip install 'dask[distributed]'")
    from lesionforge.pipeline.workers.cluster import cluster_workers

    return cluster_workers(scheduler)
