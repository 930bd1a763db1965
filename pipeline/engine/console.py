"""Lines and progress bars on the terminal, and the same lines in the run's log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from lesionforge.data.progress import BeginPhase, OnDone
from lesionforge.pipeline.engine.storage import read_notes

_BAR = "{desc}: {percentage:3.0f}%|{bar:24}| {remaining} left"
_SECONDS_BETWEEN_LINES = 60


def progress_bar(name: str, images: int) -> tqdm:
    """For a command without a run's log. It shows only on a terminal."""
    return tqdm(desc=name, total=images, bar_format=_BAR, leave=False, disable=None)


@contextmanager
def phase_bar() -> Iterator[BeginPhase]:
    """One `progress_bar`, which starts again with each phase."""
    with progress_bar("starting", 1) as bar:

        def begin(total: int, phase: str) -> OnDone:
            bar.set_description_str(phase, refresh=False)
            bar.reset(total)
            return bar.update

        yield begin


class Console:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._bars: dict[str, tqdm] = {}
        self._last_line: dict[str, float] = {}

    def say(self, text: str) -> None:
        tqdm.write(text)
        sys.stdout.flush()
        self.log(text)

    def log(self, text: str) -> None:
        with self._log.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n")

    def show_progress(self, name: str, file: Path) -> None:
        if not (progress := read_notes(file)):
            return
        bar = self._bars.get(name)
        if bar is None or bar.total != progress["total"] or bar.n > progress["done"]:
            self.end_progress(name)
            bar = self._bars[name] = tqdm(
                desc=f"{name}, {phase}" if (phase := progress.get("phase")) else name,
                total=progress["total"],
                initial=progress["done"],
                bar_format=_BAR,
                smoothing=0,
                leave=False,
                file=sys.stderr if sys.stderr.isatty() else _Nowhere(),
            )
            self._last_line[name] = time.monotonic()
        bar.update(progress["done"] - bar.n)
        if time.monotonic() - self._last_line[name] > _SECONDS_BETWEEN_LINES:
            self._last_line[name] = time.monotonic()
            (self.log if sys.stderr.isatty() else self.say)(f"  {bar}")

    def end_progress(self, name: str) -> None:
        if (bar := self._bars.pop(name, None)) is not None:
            bar.close()


class _Nowhere:
    """A redirected terminal gets a line a minute instead of a moving bar."""

    def write(self, text: str) -> None: ...

    def flush(self) -> None: ...
