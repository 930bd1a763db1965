"""Recognising the images that a model has learnt from, without keeping them or their names."""

import hashlib
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.data.splitting.near_duplicates import Hashes, near_pairs

BY_ID, BY_PICTURE = "the model has seen this id", "the model has seen this picture"
BY_GROUP = "the model has seen another image of this group"


def id_hashes(image_ids: pd.Series) -> NDArray[np.uint64]:
    """0 for an id such as `IMG_0001`, which unrelated collections share."""

    def hashed(image_id: str) -> int:
        isic = re.search(r"isic_\d{7}", name := image_id.casefold())
        if not isic and sum(map(str.isdigit, name)) < 7:
            return 0
        return int.from_bytes(hashlib.sha256((isic[0] if isic else name).encode()).digest()[:8])

    return np.array([hashed(image_id) for image_id in image_ids], np.uint64)


def overlap(
    table: pd.DataFrame, pictures: Hashes, seen_ids: NDArray[np.uint64], seen_pictures: Hashes
) -> pd.Series:
    """For each row of `table`, why it is not new to the model; empty if it is."""
    ids = id_hashes(table["image_id"])
    same_id = np.isin(ids, seen_ids) & (ids != 0)
    pairs = near_pairs(np.concatenate([seen_pictures, pictures])) - len(seen_pictures)
    same_picture = np.isin(np.arange(len(table)), pairs["second"][pairs["first"] < 0])
    same_group = table["group"].isin(table["group"][same_id | same_picture])
    reasons = np.select([same_id, same_picture, same_group], [BY_ID, BY_PICTURE, BY_GROUP], "")
    return pd.Series(reasons, table.index)
