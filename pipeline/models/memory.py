"""Comparing an outside set with all that a model, or the run around it, remembers."""

import pandas as pd

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.progress import BeginPhase
from lesionforge.data.splitting.fingerprints import Fingerprints
from lesionforge.data.splitting.overlap import Overlap, find_originals, find_overlap
from lesionforge.data.splitting.seen import Seen
from lesionforge.pipeline.models.files import ModelFiles


def overlap_with(
    files: ModelFiles, cases: pd.DataFrame, pool: Pixels, threads: int, begin: BeginPhase
) -> Overlap:
    seen, originals = Seen.load(files.folder), None
    if files.store:
        fingerprints = Fingerprints.load(files.fingerprints) if files.fingerprints else None
        originals = find_originals(seen, open_pool(files.store), fingerprints, threads)
    return find_overlap(cases, pool, seen, originals, threads, begin)
