"""What is read once from each picture, to look for its copies."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import OnDone, ignore_done
from lesionforge.data.splitting.keypoints import KEYPOINT, PER_IMAGE, Coder, Keypoints
from lesionforge.data.splitting.near_duplicates import HASH_BYTES, Hashes, picture_hash
from lesionforge.data.splitting.picture_workers import picture_workers

_CODER_IMAGES = 48
_PICTURES_A_CALL = 16


@dataclass(frozen=True)
class Fingerprints:
    """Keypoints outline a photo, so they stay beside the images and never enter an export."""

    hashes: Hashes
    keypoints: Keypoints
    """(images, PER_IMAGE)."""
    coder: Coder
    """Only keypoints from one coder can be compared."""

    @classmethod
    def of(
        cls,
        images: Selection,
        coder: Coder | None = None,
        threads: int = 1,
        on_done: OnDone = ignore_done,
    ) -> Self:
        if coder is None:
            sample = np.unique(np.linspace(0, len(images) - 1, _CODER_IMAGES).astype(int))
            coder = Coder.fit([picture(images, position) for position in sample])
        hashes = np.empty((len(images), HASH_BYTES), np.uint8)
        keypoints = np.empty((len(images), PER_IMAGE), KEYPOINT)
        pictures = (picture(images, position) for position in range(len(images)))
        with picture_workers(threads, len(images)) as workers:
            read = partial(_hash_and_keypoints, coder)
            found = workers.map(read, pictures, chunksize=_PICTURES_A_CALL, buffersize=2 * threads)
            for position, both in enumerate(found):
                hashes[position], keypoints[position] = both
                on_done(1)
        return cls(hashes, keypoints, coder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        coder = np.load(folder / "coder.npy")
        keypoints = np.load(folder / "keypoints.npy", mmap_mode="r")
        return cls(np.load(folder / "hashes.npy"), keypoints, Coder(coder[0], coder[1:]))

    def save(self, folder: Path) -> None:
        np.save(folder / "hashes.npy", self.hashes)
        np.save(folder / "keypoints.npy", self.keypoints)
        np.save(folder / "coder.npy", np.vstack([self.coder.mean, self.coder.planes]))

    def take(self, positions: NDArray[np.intp]) -> Fingerprints:
        return Fingerprints(self.hashes[positions], self.keypoints[positions], self.coder)

    def followed_by(self, other: Fingerprints) -> Fingerprints:
        hashes = np.concatenate([self.hashes, other.hashes])
        return Fingerprints(hashes, np.concatenate([self.keypoints, other.keypoints]), self.coder)


def picture(images: Selection, position: int) -> Pixels:
    return np.asarray(images.pools[images.sources[position]][images.rows[position]])


def _hash_and_keypoints(coder: Coder, pixels: Pixels) -> tuple[Hashes, Keypoints]:
    return picture_hash(pixels), coder.keypoints(pixels)
