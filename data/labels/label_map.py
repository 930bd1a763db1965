"""Laying an outside data set's labels over a model's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import find_classes, full_name, is_undecided
from lesionforge.data.labels.label_names import label_key


@dataclass(frozen=True)
class LabelMap:
    """Both lead to the names that an evaluation reports."""

    labels: dict[str, str]
    classes: dict[str, str]


def map_labels(
    labels: Sequence[str],
    classes: Sequence[str],
    malignant: Sequence[str],
    given: Mapping[str, Sequence[str]],
) -> LabelMap:
    """A label is what `given` says, else the class of its name, else all benign or malignant."""
    meanings = meanings_of(labels, classes, malignant, given)
    if unknown := [label for label in labels if not meanings[label]]:
        raise UserError(
            f"The model has no class for {examples(unknown, 10)}; it knows {examples(classes, 20)}."
            f"\nSay what each means, as in --map '{unknown[0]}={classes[0]}', or leave it out "
            "with --set labels.drop=NAME."
        )
    names = {
        meaning: " or ".join(label for label in labels if meanings[label] == meaning)
        for meaning in meanings.values()
    }
    merged = {name: names[meaning] for meaning in names for name in meaning}
    if len(merged) < sum(map(len, names)):
        twice = [name for name in merged if sum(name in meaning for meaning in names) > 1]
        raise UserError(
            f"The map gives {examples(twice)} to labels that differ in their other classes. "
            "Give such labels the same classes, or none in common."
        )
    # A class that no label means stays itself, so that predicting it counts as an error.
    rest = {name: name for name in classes if name not in merged}
    reported = [*rest, *names.values()]
    if clashes := [name for name in names.values() if reported.count(name) > 1]:
        raise UserError(
            f"The label '{clashes[0]}' stands for other classes, and is the name of another. "
            "Rename it with labels.rename."
        )
    return LabelMap({label: names[meanings[label]] for label in labels}, merged | rest)


def meanings_of(
    labels: Sequence[str],
    classes: Sequence[str],
    malignant: Sequence[str],
    given: Mapping[str, Sequence[str]],
) -> dict[str, tuple[str, ...]]:
    """The classes that each label stands for: none for one that the model does not know."""
    sides = {
        "malignant": malignant,
        "benign": [c for c in classes if c not in malignant and not is_undecided(c)],
    }
    usual = (sides if malignant else {}) | {full_name(name): [name] for name in classes}
    find_classes(list(given), labels, "The map")
    named = {label_key(name): [name] for name in classes}
    named |= {label_key(k): find_classes(v, classes, "The map") for k, v in given.items()}
    return {
        label: tuple(named.get(label_key(label), usual.get(full_name(label), ())))
        for label in labels
    }
