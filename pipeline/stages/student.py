"""Distilling: images for the ensemble to label, the student, and the two side by side."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from lesionforge.data.balancing.bank import CHUNK, transform
from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.pixels.store import open_pool, write_pool
from lesionforge.data.sampling import draw_evenly
from lesionforge.data.seeds import derive_rng, derive_seed
from lesionforge.data.settings import BankSettings
from lesionforge.ensemble.finetune import Validation, fit
from lesionforge.ensemble.settings import AugmentSettings, Recipe
from lesionforge.ensemble.student import blended, lessons, turning_only, undo_softening
from lesionforge.nets.settings import Precision
from lesionforge.pipeline.engine.frames import classes_of, label_numbers, read_frame
from lesionforge.pipeline.engine.jobs import Job
from lesionforge.pipeline.engine.storage import read_json, write_json
from lesionforge.pipeline.plan.members import Member
from lesionforge.pipeline.report.assessment import Assessment
from lesionforge.pipeline.report.member_results import MemberResults, read_deciders
from lesionforge.pipeline.report.student import write_comparison
from lesionforge.pipeline.stages.members import store_member
from lesionforge.pipeline.stages.training_job import Checkpoints, own_compute


def make_lessons(
    job: Job, training_set_path: Path, real_path: Path, bank: BankSettings, count: int
) -> None:
    """Training images in the arm's class mix. Half pass through the bank, and half are mixed."""
    table, store = read_frame(training_set_path), open_pool(real_path)
    real = table[table["source"] == "real"]
    labels = real["label"]
    weights = labels.map(table.groupby("label")["weight"].sum() / labels.value_counts())
    drawn = draw_evenly(weights.to_numpy(float), count, derive_rng("lessons"))
    parents = Selection.from_table({"real": store}, real.iloc[drawn])
    unseen = bank.model_copy(update={"seed": derive_seed("lessons", bank.seed)})

    def make(rows: slice) -> Pixels:
        own = parents.take(rows)
        images = np.array(own.pixels())
        images[::2] = transform(own.take(slice(None, None, 2)), unseen, rows.start)
        return blended(images, derive_rng("blend", rows.start))

    pool, size = job.out / "images.npy", store.shape[1]
    write_pool(pool, make, count, size, job.threads, job.counter(count), CHUNK)


def train_student(
    job: Job,
    training_set_path: Path,
    lessons_path: Path,
    teachers: Mapping[str, Path],
    val_path: Path,
    test_images_path: Path,
    real_path: Path,
    recipe: Recipe,
    augment: AugmentSettings,
    temperature: float,
    precision: Precision,
    threads: int,
    start_path: Path | None = None,
) -> None:
    compute = own_compute(job.device, precision, threads, job.graphs)
    checkpoints, pools = Checkpoints(job), {"real": open_pool(real_path)}
    classes, val = classes_of(read_frame(training_set_path)), read_frame(val_path)
    outputs = [np.load(path) for path in teachers.values()]
    validation = Validation(Selection.from_table(pools, val), label_numbers(val, classes))
    student, curve = fit(
        recipe.model_copy(update={"weights": str(start_path)}) if start_path else recipe,
        turning_only(augment),
        classes,
        lessons(Selection.of(open_pool(lessons_path)), outputs, temperature),
        validation,
        0,
        compute,
        checkpoints.saved,
        checkpoints,
    )
    undo_softening(student, temperature)
    student.recipe = recipe  # where the member that it started from lay is of no use to anyone
    test = Selection.from_table(pools, read_frame(test_images_path))
    parts = {"val": validation.images, "test": test}
    store_member(
        job, student, curve, checkpoints.seconds, parts, replace(compute, precision="float32")
    )


def compare_student(
    job: Job,
    member_files: Mapping[str, Path],
    test_path: Path,
    deciders_path: Path,
    student_deciders_path: Path,
    outside: Mapping[str, Path],
    teachers: list[Member],
    student: Member,
    sets: list[str],
) -> None:
    """`outside` holds each set's cases and findings, and each member's outputs on it."""
    files = MemberResults(member_files, [*teachers, student])
    models = [
        (read_deciders(deciders_path)[student.arm], teachers),
        (read_deciders(student_deciders_path)[student.arm], [student]),
    ]
    test = read_frame(test_path)
    pairs = {
        "test split": [
            Assessment(decider, test, [(m.backbone, files.output(m)) for m in members])
            for decider, members in models
        ]
    }
    for name in sets:
        cases, findings = outside[f"{name} cases"], read_json(outside[f"{name} findings"])
        pairs[name] = [
            Assessment(
                replace(decider, merge=findings["classes"]),
                read_frame(cases),
                [(m.backbone, np.load(outside[f"{name} {m.name}"])) for m in members],
            )
            for decider, members in models
        ]
    sizes = [
        sum(file.stat().st_size for file in {f for m in members for f in files.stored(m).files})
        for _, members in models
    ]
    lines = write_comparison(
        job.out / "comparison.md", pairs, sizes, [m.backbone for m in teachers]
    )
    write_json(job.out / "comparison.json", lines)
