"""`lesionforge predict`: a finished model on new photos."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.matching import image_ids
from lesionforge.data.labels.photo_table import rows_of_photos
from lesionforge.data.pixels.images import encode
from lesionforge.data.sources.photos import Photo, photos_in
from lesionforge.data.splitting.ids import case_numbers
from lesionforge.pipeline.commands.isic_format import as_submission, submission_columns
from lesionforge.pipeline.commands.output_folders import new_folder, safe_names
from lesionforge.pipeline.commands.paths import AnyPath, as_path, existing_file
from lesionforge.pipeline.commands.predictions_file import check_target, write_predictions
from lesionforge.pipeline.engine.console import progress_bar
from lesionforge.pipeline.models.findings import Findings, decoded, heat_pictures
from lesionforge.pipeline.models.model import Model

_FILES_AT_ONCE = 256  # so that their decoded copy stays small, however many there are


def predict(
    model: Model,
    images: Any,
    csv: AnyPath | None = None,
    gradcam: AnyPath | None = None,
    table: AnyPath | None = None,
    by: str | None = None,
    file_format: str | None = None,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each readable image, or for each value of `by`; and the other files' problems."""
    _check_options(model, table, by, file_format)
    photos = photos_in(images)
    names = [photo.name for photo in photos]
    ids, facts = pd.Series(image_ids(names), name="image_id"), None
    if table is not None:
        columns = model.metadata.columns if model.metadata else []
        facts = rows_of_photos(existing_file(table), names, by, columns)
        for line in model.metadata.unknown_values(facts) if model.metadata else ():
            print(line, file=sys.stderr)
    if csv is not None:
        model.files.refuse_inside_data(as_path(csv))
        check_target(as_path(csv))

    findings, problems = _look_at(model, photos, ids, as_path(gradcam) if gradcam else None)
    readable = np.array([name not in problems for name in names])
    heads = ids[readable].to_frame().reset_index(drop=True)
    facts = None if facts is None else facts[readable].reset_index(drop=True)
    if by and facts is not None:
        cases = case_numbers(facts[by], heads["image_id"])
        heads = (
            facts[by].mask(facts[by] == "", heads["image_id"]).groupby(cases).first().to_frame(by)
        )
        heads["photos"] = np.bincount(cases, findings.usable).astype(int)
        findings, facts = (
            findings.by_case(cases),
            facts.mask(facts == "").groupby(cases).first().fillna(""),
        )
    answers = pd.concat([heads, findings.table(model, facts)], axis=1)
    if file_format:
        answers = as_submission(answers, model.decider)
    if csv is not None:
        write_predictions(answers, as_path(csv))
    return answers, problems


def _check_options(
    model: Model, table: AnyPath | None, by: str | None, file_format: str | None
) -> None:
    if by and table is None:
        raise UserError("--by names a column of a table. Give that with --table.")
    if table is not None and not (by or model.metadata):
        raise UserError(
            "This model uses images alone, so a table needs --by, such as --by lesion_id."
        )
    if file_format and (file_format != "isic" or by):
        raise UserError("The only other format is isic, which has a row for each image.")
    if file_format:
        submission_columns(model.decider)


def _look_at(
    model: Model, photos: Sequence[Photo], ids: pd.Series, gradcam: Path | None
) -> tuple[Findings, dict[str, str]]:
    parts = []
    problems: dict[str, str] = {}
    with ExitStack() as stack:
        if gradcam:
            model.files.refuse_inside_data(gradcam)
            folder, names = stack.enter_context(new_folder(gradcam)), safe_names(ids)
        bar = stack.enter_context(progress_bar("predicting", len(photos)))
        for start in range(0, len(photos), _FILES_AT_ONCE):
            images, bad = decoded(photos[start : start + _FILES_AT_ONCE], model.image_size)
            problems |= {photos[start + row].name: problem for row, problem in bad.items()}
            if not len(images):
                continue
            parts.append(Findings.of(model, images, bar.update))
            for place, picture in (
                heat_pictures(model, images, parts[-1]).items() if gradcam else ()
            ):
                name = names[ids[start + images.rows[place]]]
                (folder / f"{name}.png").write_bytes(encode(picture, compress_level=1))
        if not parts:
            listed = examples(f"{path}: {problem}" for path, problem in problems.items())
            raise UserError(f"None of the files is a readable image: {listed}.")
    return Findings.joined(parts), problems
