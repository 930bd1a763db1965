"""What a model remembers of its training and validation images: hashes, and no photo or name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from lesionforge.data.splitting.ids import IdHashes, group_ids, image_id_hashes
from lesionforge.data.splitting.near_duplicates import Hashes

SMALLEST_RELIABLE_SIZE = 96
"""Smaller pictures have too little detail to find most of their copies."""
_IMAGE_IDS, _PICTURES, _GROUPS = "seen_ids.npy", "seen_pictures.npy", "seen_groups.npy"


@dataclass(frozen=True)
class Seen:
    """Each array is sorted by itself, so that no row links a picture to an id."""

    image_ids: IdHashes
    pictures: Hashes
    groups: IdHashes | None
    """Of patients and lesions. A model of format 1 has none."""

    @classmethod
    def of(cls, table: pd.DataFrame, pictures: Hashes) -> Self:
        image_ids, groups = image_id_hashes(table["image_id"]), group_ids(table)["hash"]
        # The 0 keeps both arrays from being empty, and stands for no id.
        no_id = np.zeros(1, np.uint64)
        return cls(
            np.union1d(image_ids, no_id), np.unique(pictures, axis=0), np.union1d(groups, no_id)
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        groups = np.load(folder / _GROUPS) if (folder / _GROUPS).exists() else None
        return cls(np.load(folder / _IMAGE_IDS), np.load(folder / _PICTURES), groups)

    def __or__(self, other: Seen) -> Seen:
        known = [own.groups for own in (self, other) if own.groups is not None]
        return Seen(
            np.union1d(self.image_ids, other.image_ids),
            np.unique(np.concatenate([self.pictures, other.pictures]), axis=0),
            np.unique(np.concatenate(known)) if known else None,
        )

    def save(self, folder: Path) -> None:
        np.save(folder / _IMAGE_IDS, self.image_ids)
        np.save(folder / _PICTURES, self.pictures)
        if self.groups is not None:
            np.save(folder / _GROUPS, self.groups)
