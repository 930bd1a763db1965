"""`lesionforge adapt`: a model fitted to local labels, as an export with a report."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import find_classes, malignant_classes
from lesionforge.data.labels.label_map import map_labels, meanings_of
from lesionforge.data.labels.tables import write_for_users
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.splitting.near_duplicates import picture_hashes
from lesionforge.data.splitting.seen import Seen
from lesionforge.data.splitting.split import deal_into_folds
from lesionforge.ensemble.adaptation import HEAD, Degree, Local, chosen, degrees
from lesionforge.ensemble.calibration import average
from lesionforge.ensemble.classifier import save_classifier
from lesionforge.ensemble.decision import Decider
from lesionforge.ensemble.flags import REFUSALS
from lesionforge.ensemble.local_fit import fit_layer
from lesionforge.ensemble.new_classes import put_layer, widened_decider, widened_layer
from lesionforge.ensemble.stored import StoredMember
from lesionforge.ensemble.threshold import groups_needed
from lesionforge.pipeline.commands.export_model import export_model
from lesionforge.pipeline.commands.labelled_data import LabelledData, labelled_data, settings_for
from lesionforge.pipeline.commands.output_folders import require_free
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.engine.frames import classes_of, group_numbers, label_numbers
from lesionforge.pipeline.models.files import CARD, NOVELTY
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.pages.rendering import exact_percent
from lesionforge.pipeline.report.adaptation import write_adaptation
from lesionforge.pipeline.settings.config import Config
from lesionforge.pipeline.settings.layers import require_within

_FOLDS = 5
_FEWEST_GROUPS, _FEWEST_OF_A_NEW_CLASS = 10, 5


def adapt(
    model: Model,
    data: AnyPath,
    out: AnyPath,
    labels: AnyPath | None = None,
    label_map: Mapping[str, Sequence[str]] | None = None,
    assignments: Sequence[str] = (),
) -> list[str]:
    """Returns what it found, and what was written."""
    require_within(assignments, ["labels", "malignant", "sensitivity"])
    require_free(folder := as_path(out).resolve())
    wanted = [f"sensitivity={model.decider.wanted_sensitivity or 0.95}", *assignments]
    config = settings_for(model, data, labels, folder, wanted)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with labelled_data(config, folder.parent) as labelled:
        given, local_labels = label_map or {}, classes_of(labelled.samples.table)
        decider = _with_new_classes(model, local_labels, given, config)
        names = map_labels(local_labels, decider.classes, decider.malignant, given)
        new, images = labelled.new_to(model, names)
        faults = model.inspector(images, labelled.begin(len(images), "checking photos"))[1]
        usable = ~np.isin(faults, REFUSALS)
        unusable = new.cases[["path"]].assign(reason=faults)[~usable]
        cases, images = (
            new.cases[usable].reset_index(drop=True),
            images.take(np.flatnonzero(usable)),
        )
        added = sorted(set(decider.classes) - set(model.decider.classes))
        decider = replace(decider, merge=names.classes)
        _require_enough(cases, decider, added)

        local = _local(cases, decider)
        tried, best, members = _adapted(model, decider, images, local, labelled)
        parts = labelled.scratch / "model"
        parts.mkdir()
        shutil.copyfile(model.files.folder / NOVELTY, parts / NOVELTY)
        (Seen.load(model.files.folder) | Seen.of(cases, picture_hashes(images))).save(parts)
        write_for_users(pd.concat([new.excluded, unusable]), parts / "excluded.csv")
        notes = [
            *new.notes,
            *new.warnings,
            *([f"Unusable photos, left out: {len(unusable):,}."] if len(unusable) else []),
        ]
        earlier_card = (model.files.folder / CARD).read_text("utf-8")
        summary = write_adaptation(parts, tried, best, local, added, notes, earlier_card)
        description = {
            key: value
            for key, value in model.files.description.items()
            if key not in ("metadata", "digests")
        }
        description |= {
            "decider": asdict(replace(best.decider, merge={})),
            "mistakes": model.files.mistakes,
        }
        files = replace(model.files, folder=parts, description=description, members=members)
        extras = [parts / name for name in ("report.html", "adaptation.csv", "excluded.csv")]
        return [
            *notes,
            *summary,
            export_model(files, folder, extras=extras, runtime=model.files.has_runtime),
        ]


def _with_new_classes(
    model: Model, labels: list[str], given: Mapping[str, Sequence[str]], config: Config
) -> Decider:
    old = model.decider
    added = [
        label
        for label, own in meanings_of(labels, old.classes, old.malignant, given).items()
        if not own
    ]
    classes, malignant = sorted([*old.classes, *added]), old.malignant
    if added and any(member.bodies for member in model.files.members):
        raise UserError(f"A classical classifier cannot learn the new class {examples(added)}.")
    if config.malignant:
        malignant = find_classes(config.malignant, classes, "malignant")
    elif added and malignant:
        if not (known := malignant_classes([*added, "benign"], [])) and not malignant_classes(
            [*added, "malignant"], []
        ):
            raise UserError(
                f"The model has no class {examples(added)}. If it means a known one, say so, as in "
                f"--map '{added[0]}={old.classes[0]}'.\nIf it is new, name all malignant classes, "
                f"with it or without: --set 'malignant={','.join(malignant)}'"
            )
        malignant = sorted([*malignant, *known])
    decider = widened_decider(old, classes, malignant)
    return replace(decider, wanted_sensitivity=config.sensitivity if malignant else None)


def _require_enough(cases: pd.DataFrame, decider: Decider, added: list[str]) -> None:
    groups = cases.groupby("label")["group"].nunique()
    if len(groups) < 2 or cases["group"].nunique() < _FEWEST_GROUPS:
        raise UserError(
            f"Adapting takes two classes and {_FEWEST_GROUPS} patients or lesions that are new to "
            f"the model. This data has {len(groups)} and {cases['group'].nunique()}."
        )
    if few := [
        name for name in added if groups.get(decider.merge[name], 0) < _FEWEST_OF_A_NEW_CLASS
    ]:
        raise UserError(
            f"A new class takes {_FEWEST_OF_A_NEW_CLASS} patients or lesions, and {examples(few)} "
            "has fewer. Say which class it means with --map, or leave it out with labels.drop."
        )
    if not decider.malignant:
        return
    if (kinds := decider.malignant_among_classes()) is None:
        raise UserError("A label stands for both benign and malignant classes. Change its --map.")
    if groups.reindex(decider.classes, fill_value=0)[kinds].sum() < 2:
        wanted = decider.wanted_sensitivity or 0
        raise UserError(
            "Setting the threshold takes malignant lesions, and this data has hardly any. For "
            f"{exact_percent(wanted)}, it needs {groups_needed(wanted)}."
        )


def _local(cases: pd.DataFrame, decider: Decider) -> Local:
    allowed = cases["label"].to_numpy()[:, None] == [
        decider.merge[name] for name in decider.model_classes
    ]
    labels, folds = label_numbers(cases, decider.classes), deal_into_folds(cases, _FOLDS)
    return Local(labels, allowed, group_numbers(cases), folds)


def _adapted(
    model: Model, decider: Decider, images: Selection, local: Local, labelled: LabelledData
) -> tuple[list[Degree], Degree, list[StoredMember]]:
    """Every degree that was tried, the one to use, and its members."""
    stored, classes = model.files.members, decider.model_classes
    if any(member.bodies for member in stored):
        outputs = model.committee.outputs(images, labelled.begin(len(images), "predicting"))
        tried = degrees(decider, average(outputs), [], local)
        return tried, chosen(tried, local), stored
    on_done = labelled.begin(len(stored) * len(images), "predicting")
    networks, inputs = zip(*model.committee.last_inputs(images, on_done), strict=True)
    members = [
        (widened_layer(network, classes), own)
        for network, own in zip(networks, inputs, strict=True)
    ]
    mean = average([layer.probabilities(own) for layer, own in members])
    tried = degrees(decider, mean, members, local)
    if classes != model.decider.classes:  # only a new head can tell a new class
        tried = [tried[0], tried[-1]]
        best = tried[-1]
    elif (best := chosen(tried, local)).name != HEAD:
        return tried, best, stored
    adapted = []
    for number, (network, (layer, own)) in enumerate(zip(networks, members, strict=True)):
        put_layer(network, fit_layer(layer, own, local.allowed, decider.calibration), classes)
        save_classifier(network, weights := labelled.scratch / f"{number}.safetensors")
        adapted.append(StoredMember(stored[number].name, weights))
    return tried, best, adapted
