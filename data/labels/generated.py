"""A folder of generated images: which class each belongs to, and at which size to keep them."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from PIL import Image

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import full_name
from lesionforge.data.limits import MAX_IMPORTED_IMAGES
from lesionforge.data.pixels.formats import UnreadableImageError
from lesionforge.data.pixels.images import open_image
from lesionforge.data.sources.files import DataFiles

_MEASURED_FILES = 50
_SMALLEST_SIDE = 32


def labelled_files(files: DataFiles, classes: Sequence[str]) -> pd.DataFrame:
    """Each image's `file`, and as its `label` the class that one of its folders names.

    A picture beside the class folders, such as a contact sheet, gets an empty label.
    """
    if not 0 < len(files.images) <= MAX_IMPORTED_IMAGES:
        raise UserError(
            f"It holds {len(files.images):,} images. Give between 1 and {MAX_IMPORTED_IMAGES:,}."
        )
    by_full_name = {full_name(name): name for name in classes}
    labels = []
    for file in files.images:
        folders = PurePosixPath(file).parts[:-1]
        named = {f if f in classes else by_full_name.get(full_name(f), "") for f in folders} - {""}
        if folders and len(named) != 1:
            where = "the folders of several classes" if named else "no class's folder"
            raise UserError(
                f"'{file}' lies in {where}. Put each image in one folder that is named for its "
                f"class: {examples(classes, 20)}."
            )
        labels.append(min(named, default=""))
    return pd.DataFrame({"file": files.images, "label": labels})


def side_to_keep(files: DataFiles, largest: int) -> int:
    """Small images stay small, so that the gate can hold them against equally small real ones."""
    sides = []
    for file in files.images[:: max(1, len(files.images) // _MEASURED_FILES)]:
        # An unreadable file is listed when it is decoded.
        with suppress(
            OSError, ValueError, SyntaxError, UnreadableImageError, Image.DecompressionBombError
        ):
            sides.append(max(open_image(io.BytesIO(files.read(file))).size))
    return min(largest, max(_SMALLEST_SIDE, int(np.median(sides or [largest]))))
