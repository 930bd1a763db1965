"""Threads that each work on one picture, or on one pair."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from lesionforge.data.pixels.opencv import importing_opencv

with importing_opencv():
    import cv2


@contextmanager
def picture_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """OpenCV and BLAS get no threads of their own meanwhile: those would fight over the cores."""
    usual = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1), ThreadPoolExecutor(count) as workers:
            yield workers
    finally:
        cv2.setNumThreads(usual)
