"""What a cluster's worker must have before it may take a run's task."""

import pickle
import socket
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lesionforge.pipeline.engine.dispatch import UnfitWorkerError
from lesionforge.pipeline.engine.storage import digest_of, file_digest

_PACKAGES = ("data", "ensemble", "gan", "nets", "pipeline")


@dataclass(frozen=True)
class Demands:
    code: str
    proof: Path | None
    """A file that this start has put in the run's folder."""
    inputs: tuple[Path, ...] = ()

    def require_sight(self, worker: str) -> None:
        if self.proof and not self.proof.exists():
            raise _blind(worker, f"the run folder {self.proof.parent}")
        for path in self.inputs:
            if not path.exists():
                raise _blind(worker, str(path))


def call_if_fit(demands: Demands, worker: str, packed_work: bytes) -> Any:
    # Another version's result would be cached as if it were this one's.
    if code_digest() != demands.code:
        raise UnfitWorkerError(
            f"{_named(worker)} has another version of lesionforge than this command. "
            "Install the same one, and restart the workers."
        )
    demands.require_sight(worker)
    return pickle.loads(packed_work)()


@cache
def code_digest() -> str:
    top = Path(__file__).parents[2]
    files = sorted(file for package in _PACKAGES for file in (top / package).rglob("*.py"))
    return digest_of(list(map(file_digest, files)))


def _blind(worker: str, what: str) -> UnfitWorkerError:
    return UnfitWorkerError(
        f"{_named(worker)} cannot see {what}.\nThe run and its data must lie on a file system "
        "that every worker has at the same path."
    )


def _named(worker: str) -> str:
    return f"The worker {worker} on {socket.gethostname()}"
