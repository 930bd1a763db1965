"""Which images of an outside set a model has learnt from, or from their lesion or patient."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import BeginPhase, ignore_phase
from lesionforge.data.splitting.copies import find_copies
from lesionforge.data.splitting.fingerprints import Fingerprints
from lesionforge.data.splitting.groups import join_copies
from lesionforge.data.splitting.ids import group_ids, image_id_hashes
from lesionforge.data.splitting.near_duplicates import Hashes, near_pairs, picture_hashes
from lesionforge.data.splitting.seen import SMALLEST_RELIABLE_SIZE, Seen

BY_ID, BY_PICTURE = "the model has seen this id", "the model has seen this picture"
BY_COPY = "the model has seen a copy of this photograph"
BY_GROUP_ID = "the model has seen this patient or lesion"
BY_GROUP = "the model has seen another image of this group"


@dataclass(frozen=True)
class Originals:
    """Images that a model has seen. A run has them; an export does not."""

    pool: Pixels
    rows: NDArray[np.intp]
    fingerprints: Fingerprints


@dataclass(frozen=True)
class Overlap:
    reasons: pd.Series
    """Why each row is not new to the model; empty if it is."""
    groups: pd.Series
    """Each row's group, with copies of one photograph joined."""
    checked: str
    warnings: list[str]
    """What was left out, and what could not be checked."""
    unchecked: list[str]
    """The second of these alone."""


def find_originals(
    seen: Seen, pool: Pixels, fingerprints: Fingerprints | None = None, threads: int = 1
) -> Originals | None:
    """The images of `pool` that the model has seen. Any `fingerprints` are of the whole pool."""
    hashes = fingerprints.hashes if fingerprints else picture_hashes(Selection.of(pool))
    rows = np.flatnonzero(_is_among(hashes, seen.pictures))
    if not len(rows):
        return None
    if fingerprints:
        return Originals(pool, rows, fingerprints.take(rows))
    return Originals(pool, rows, Fingerprints.of(Selection.of(pool, rows), threads=threads))


def find_overlap(
    cases: pd.DataFrame,
    pool: Pixels,
    seen: Seen,
    originals: Originals | None,
    threads: int = 1,
    begin: BeginPhase = ignore_phase,
) -> Overlap:
    """`cases` has image_id, patient, lesion, group, and each image's row in `pool`."""
    rows = cases["row"].to_numpy()
    hashes, copied, copies = _compare_pictures(pool, rows, originals, threads, begin)
    groups = join_copies(cases["group"], cases["row"], copies)
    ids = image_id_hashes(cases["image_id"])
    same_id = np.isin(ids, seen.image_ids) & (ids != 0)
    same_picture = _resembles_any(hashes, seen.pictures)
    same_image = same_id | same_picture | copied
    same_group_id, doubtful = _match_groups(cases, seen, same_image)
    same_group = groups.isin(groups[same_image | same_group_id]).to_numpy()
    reasons = np.select(
        [same_id, same_picture, copied, same_group_id, same_group],
        [BY_ID, BY_PICTURE, BY_COPY, BY_GROUP_ID, BY_GROUP],
        "",
    )
    warnings = _unchecked(seen, originals, pool.shape[1])
    if kept := np.count_nonzero(doubtful & ~same_group):
        warnings.insert(
            0,
            f"{kept:,} images have a patient or lesion number that the training data has too. Any "
            "clinic may count so, and they are scored. If they are the same people, the results "
            "are optimistic: take their rows out.",
        )
    unchecked = list(warnings)
    if left_out := np.count_nonzero(same_group):
        warnings.insert(0, f"{left_out:,} images overlap the training data, and are left out.")
    checked = _checked(seen, originals)
    return Overlap(pd.Series(reasons, cases.index), groups, checked, warnings, unchecked)


def _compare_pictures(
    pool: Pixels,
    rows: NDArray[np.intp],
    originals: Originals | None,
    threads: int,
    begin: BeginPhase,
) -> tuple[Hashes, NDArray[np.bool_], pd.DataFrame]:
    """The hashes, which images are copies of originals, and the copies among them by their rows."""
    images = Selection.of(pool, rows)
    coder = originals.fingerprints.coder if originals else None
    own = Fingerprints.of(images, coder, threads, begin(len(rows), "looking for copies"))
    known, fingerprints = 0, own
    if originals:
        known, fingerprints = len(originals.rows), originals.fingerprints.followed_by(own)
        sources = np.repeat(["seen", "new"], [known, len(rows)])
        pools = {"seen": originals.pool, "new": pool}
        images = Selection(pools, sources, np.concatenate([originals.rows, rows]))
    pairs = find_copies(images, fingerprints, threads, known, begin)[["first", "second"]] - known
    of_original = pairs["first"] < 0
    among = pd.DataFrame({side: rows[pairs[side][~of_original]] for side in pairs})
    copied_rows = rows[pairs["second"][of_original]]
    photos = join_copies(pd.Series(rows), pd.Series(rows), among)
    return own.hashes, photos.isin(photos[np.isin(rows, copied_rows)]).to_numpy(), among


def _resembles_any(hashes: Hashes, seen: Hashes) -> NDArray[np.bool_]:
    pairs = near_pairs(np.concatenate([seen, hashes])) - len(seen)
    near = np.isin(np.arange(len(hashes)), pairs["second"][pairs["first"] < 0])
    return near | _is_among(hashes, seen)


def _is_among(hashes: Hashes, others: Hashes) -> NDArray[np.bool_]:
    known = {row.tobytes() for row in others}
    return np.array([row.tobytes() in known for row in hashes], bool)


def _match_groups(
    cases: pd.DataFrame, seen: Seen, same_image: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Rows of a patient or lesion that was seen; and rows whose id may be a coincidence."""
    ids, positions = group_ids(cases), np.arange(len(cases))
    ids = ids[np.isin(ids["hash"], np.empty(0, np.uint64) if seen.groups is None else seen.groups)]
    # A known image under a known number shows that both sets are numbered as one.
    doubtful = ids["common"] & (not same_image[ids["position"][ids["common"]]].any())
    sure, unsure = ids["position"][~doubtful], ids["position"][doubtful]
    return np.isin(positions, sure), np.isin(positions, unsure)


def _checked(seen: Seen, originals: Originals | None) -> str:
    ids = "image ids" if seen.groups is None else "image, lesion and patient ids"
    pictures = (
        "copies of a photograph, also cropped, turned, flipped or recoloured"
        if originals
        else "the same whole picture, also resized, brightened, flipped or turned by quarters"
    )
    return f"Checked for overlap with the training data: {ids}, and {pictures}."


def _unchecked(seen: Seen, originals: Originals | None, size: int) -> list[str]:
    warnings = []
    if originals is None:
        warnings.append(
            "Cropped, tilted or recoloured copies of training photos cannot be found without the "
            "training images, which an export never holds. Any such copy makes these results "
            "optimistic. To check, evaluate the run that made this model and still stores them."
        )
    elif missing := np.count_nonzero(~_is_among(seen.pictures, originals.fingerprints.hashes)):
        warnings.append(
            f"The run no longer stores {missing:,} of the images that this model has seen, so "
            "cropped, tilted or recoloured copies of those cannot be found."
        )
    if originals and size < SMALLEST_RELIABLE_SIZE:
        warnings.append(f"At {size} px, many cropped or tilted copies go unnoticed.")
    if seen.groups is None:
        warnings.append(
            "This model is too old to remember patient and lesion ids, so other photos of those "
            "it trained on cannot be found. Continuing its run adds them."
        )
    return warnings
