"""What a model says of spoilt photos, and how many good ones it flags or refuses.

    python -m benchmarks.poor_photos RUN [FOLDER ...] [--split val] [--label mel] [--by COLUMN]

RUN is a finished run with `check_photos`. One photo of each lesion of `--label` is spoilt in
several ways. The split and each FOLDER are checked as they are, also with limits from a few
training images. `--by` names a column of a folder's `labels.csv`, whose ids are its first column.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
import pandas as pd

from lesionforge.data.pixels.images import decode, encode
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.spoiling import SPOILERS
from lesionforge.data.pixels.store import open_pool
from lesionforge.data.sampling import cap_per_class
from lesionforge.data.seeds import derive_rng
from lesionforge.data.sources.listing import is_image
from lesionforge.ensemble.calibration import average
from lesionforge.ensemble.flags import FAULTS, REFUSALS, Flags
from lesionforge.ensemble.inspection import Inspector
from lesionforge.ensemble.novelty import Novelty
from lesionforge.nets.device import Compute
from lesionforge.pipeline.engine.frames import read_frame
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.runs.finding import find_model
from lesionforge.pipeline.runs.run import Run

_FEW, _DRAWS = (3, 20), 3


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def spoilt_photos(model: Model, photos: Selection, label: str) -> None:
    missed = "Called something else, with no flag"
    print_header(f"{len(photos)} {label}", "Right", "Refused", "Poor", missed, "Without the checks")
    seconds = np.zeros(2)
    for name, spoil in {"as is": None, **SPOILERS}.items():
        images = photos
        if spoil:  # as files, with the noise that compression adds
            files = (encode(spoil(photo), "JPEG", quality=95) for photo in photos.pixels())
            images = Selection.of(
                np.stack([decode(io.BytesIO(f), model.image_size) for f in files])
            )
        start = time.process_time()
        outputs = model.committee.outputs(images)
        strangeness = model.inspector.novelty(images)
        middle = time.process_time()
        _, faults = model.inspector(images)
        seconds += middle - start, time.process_time() - middle
        wrong = model.decider.table(average(outputs))["predicted"] != label
        refused = np.isin(faults, REFUSALS)
        unflagged = (model.decider.flags(outputs, strangeness, f) == "" for f in (faults, None))
        counts = [~wrong & ~refused, refused, np.isin(faults, FAULTS)]
        print_row(name, *(rows.sum() for rows in [*counts, *(wrong & u for u in unflagged)]))
    count = len(photos) * (1 + len(SPOILERS))
    answer, checks = 1000 * seconds / count
    print(
        f"\nCPU ms a photo: {answer:.0f} to answer; {checks:.1f} for all checks and their network."
    )


def rates(name: str, faults: Flags) -> None:
    causes = pd.Series(faults[faults != ""]).value_counts().items()
    shares = (f"{np.isin(faults, kind).mean():.1%}" for kind in (REFUSALS, FAULTS))
    print_row(name, len(faults), *shares, ", ".join(f"{cause} {n}" for cause, n in causes))


def good_photos(model: Model, sets: dict[str, Selection], parts: dict[str, pd.Series]) -> None:
    print_header("Set", "Photos", "Refused", "Poor", "Causes")
    for name, images in sets.items():
        _, faults = model.inspector(images)
        rates(name, faults)
        for value in sorted(parts[name].dropna().unique()) if name in parts else ():
            rates(f"… {parts[name].name} {value}", faults[parts[name] == value])


def with_few_images(
    run: Run, training: Selection, labels: pd.Series, sets: dict[str, Selection]
) -> None:
    print_header("Training images a class", *(f"{name}: refused, poor" for name in sets))
    for count in _FEW:
        found: dict[str, list[Flags]] = {name: [] for name in sets}
        for draw in range(_DRAWS):
            rng = derive_rng("few photos", count, draw)
            few = training.take(cap_per_class(pd.factorize(labels)[0], count, rng))
            novelty = Novelty.fit(run.config.gate.judge, few, few, Compute())
            inspector = Inspector(novelty, Inspector(novelty).fit_limits(few))
            for name, images in sets.items():
                found[name].append(inspector(images)[1])
        shares = ([np.isin(f, kind).mean() for kind in (REFUSALS, FAULTS)] for f in found.values())
        print_row(count, *(f"{refused:.1%}, {poor:.1%}" for refused, poor in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--split", default="val", choices=["val", "test"])
    parser.add_argument("--label", default="mel")
    parser.add_argument("--by", default="skin_tone_class")
    options = parser.parse_args()
    run, model = Run.open(options.run), Model(find_model(options.run), device="cpu")
    data = run.plan().data
    pool = open_pool(run.cache.path(data.real))
    usable = read_frame(run.cache.path(data.split["usable.json"]))

    def stored(table: pd.DataFrame) -> Selection:
        return Selection.of(pool, table["row"].to_numpy())

    held_out, training = (usable[usable["split"] == name] for name in (options.split, "train"))
    lesions = held_out[held_out["label"] == options.label].drop_duplicates("group")
    spoilt_photos(model, stored(lesions), options.label)

    sets = {options.split: stored(held_out)}
    parts: dict[str, pd.Series] = {}
    for folder in options.folders:
        files = sorted(path for path in folder.rglob("*") if is_image(path.name))
        photos = [decode(io.BytesIO(file.read_bytes()), model.image_size) for file in files]
        sets[f"{folder}/"] = Selection.of(np.stack(photos))
        if (table := folder / "labels.csv").exists():
            facts = pd.read_csv(table, index_col=0).reindex([file.stem for file in files])
            parts |= {f"{folder}/": facts[options.by]} if options.by in facts else {}
    good_photos(model, sets, parts)
    with_few_images(run, stored(training), training["label"], sets)


if __name__ == "__main__":
    main()
