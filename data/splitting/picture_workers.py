"""Workers that each take a few pictures, or a few pairs of them."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import current_process

from threadpoolctl import threadpool_limits

from lesionforge.data.child_processes import ChildProcesses
from lesionforge.data.pixels.opencv import importing_opencv

with importing_opencv():
    import cv2

_MOST_THREADS = 2  # more would wait for each other, since much of the work is Python's
_MOST_PROCESSES = 16
_PICTURES_A_PROCESS = 500  # fewer are done before it has started


@contextmanager
def picture_workers(cores: int, pictures: int) -> Iterator[Executor]:
    """They may be processes, so work is a module's function. It gives the same results in both."""
    processes = min(cores, pictures // _PICTURES_A_PROCESS, _MOST_PROCESSES)
    if processes > _MOST_THREADS and not current_process().daemon:  # a daemon may have no children
        with ChildProcesses(processes, _use_one_thread) as workers:
            yield workers
        return
    usual = cv2.getNumThreads()
    try:
        with _use_one_thread(), ThreadPoolExecutor(cores) as threads:
            yield threads
    finally:
        cv2.setNumThreads(usual)


def _use_one_thread() -> threadpool_limits:
    """Threads of OpenCV's and BLAS's own would fight with the workers over the cores."""
    cv2.setNumThreads(1)
    return threadpool_limits(1)
