"""The methods paragraph of a paper, from a run's settings and from what the run then did."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lesionforge.data.balancing.sources import CONTROL, UNBALANCED_ARM, sources_of
from lesionforge.data.splitting.ids import lacks_ids
from lesionforge.ensemble.intervals import MIN_SEEDS
from lesionforge.ensemble.settings import FeatureRecipe, Recipe
from lesionforge.pipeline.pages.rendering import exact_percent, percent
from lesionforge.pipeline.report.words import added_images, listed, step_name
from lesionforge.pipeline.settings.config import Config

_OPTIMIZERS = {"adamw": "AdamW", "adam": "Adam", "sgd": "SGD", "rmsprop": "RMSprop"}
_BANK_CHANGES = {
    "white_balance": "white balance",
    "gamma": "gamma",
    "saturation": "saturation",
    "sharpen": "sharpening",
    "compress": "JPEG compression",
    "dark_corners": "dark corners",
    "dark_ring": "a dermoscope's ring",
    "hair": "hairs",
    "ruler": "ruler marks",
    "bubbles": "air bubbles",
    "flip_horizontal": "flips",
    "flip_vertical": "flips",
    "shift": "shifts",
    "rotate_degrees": "rotation",
    "scale": "zoom",
    "multiply": "brightness",
    "contrast": "contrast",
    "blur_sigma": "blur",
}


@dataclass
class Methods:
    config: Config
    """As fitted to the size of the data."""
    facts: Mapping[str, Any]
    """The content of `metrics.json`."""
    tables: Mapping[str, pd.DataFrame]
    images: pd.DataFrame

    def paragraph(self) -> str:
        parts = [self._data, self._sources, self._arms, self._members, self._decision, self._scores]
        return " ".join(sentence for part in parts for sentence in part())

    def _data(self) -> Iterator[str]:
        config, counts = self.config, self.tables["counts"].sum(numeric_only=True)
        yield (
            f"We used {len(self.images):,} {'images' if config.data else 'drawn images'} of "
            f"{len(self.facts['classes'])} classes, stored at {config.image_size} px."
        )
        if folds := config.split.folds:
            yield (
                f"Of these, {counts['test']:,} formed the test split, and the others "
                f"{folds} folds, each of which served once for validation."
            )
        else:
            yield (
                f"They were split into {counts['train']:,} for training, {counts['val']:,} for "
                f"validation and {counts['test']:,} for the test."
            )
        if config.split.by == "image":
            yield "The split was by image, so images of one lesion may lie in several parts."
        elif ungrouped := lacks_ids(self.images).sum():
            yield (
                "Detected copies of one photograph, and images with the same patient or lesion id, "
                f"were kept in one part; {ungrouped:,} images had no such id."
            )
        else:
            yield (
                "Detected copies of one photograph, and images with the same patient id, or else "
                "the same lesion id, were kept in one part."
            )

    def _sources(self) -> Iterator[str]:
        added = {s.name: s for arm in self.tables["balance"]["arm"] for s in sources_of(arm)}
        for source in added.values():
            if source.is_imported:
                yield f"The {source.adjective} images were made by another generator."
            elif source.gated:
                gan = self.config.gan
                yield (
                    f"A class-conditional GAN, trained on the training images for "
                    f"{gan.total_kimg * 1000:,.0f} image presentations, generated images of "
                    f"{gan.size} px."
                )
            else:
                yield f"Transformed images were made with imgaug ({self._bank_changes()})."
        if "gate" in self.tables:
            gate = self.tables["gate"]
            by = "checks and a manual review" if gate["review"].any() else "checks"
            yield (
                f"Of {gate['samples'].sum():,} generated images, {gate['kept'].sum():,} were kept "
                f"after {by} for copies, variety and class."
            )

    def _bank_changes(self) -> str:
        bank = self.config.bank.model_dump(mode="json")
        used = [name for key, name in _BANK_CHANGES.items() if bank[key] not in (0, [0, 0], [1, 1])]
        return ", ".join(dict.fromkeys([*used, *bank["extra"]])) or "no change"

    def _arms(self) -> Iterator[str]:
        compare, arm = self.config.compare, self.facts["final_arm"]
        if "arm_choice" in self.tables:
            cameras = " under simulated changes of camera" if compare.other_cameras else ""
            yield (
                f"The training sets {listed(map(step_name, self.config.compared_arms))} were "
                f"compared by validation macro AUC{cameras}, each with {compare.recipe.model} at "
                f"{compare.recipe.size} px for {compare.recipe.steps:,} steps and "
                f"{_counted(len(compare.seeds), 'seed')}."
            )
        own = self.tables["balance"].query("arm == @arm")
        shares = listed(f"{n.label} {percent(n.share_of_draws)}" for n in own.itertuples())
        kind = "the data as it is" if arm == UNBALANCED_ARM else f"a class mix of {shares}"
        yield f"The final model trained on the set {step_name(arm)}, with {kind}."
        if arm not in (UNBALANCED_ARM, CONTROL):
            for source in self.tables["balance"].filter(regex="^(?!real).*_share$"):
                if share := (own[source] * own["share_of_draws"]).sum():
                    kind = added_images(source.removesuffix("_share"))
                    yield f"Of its draws, {percent(share)} were {kind} images."

    def _members(self) -> Iterator[str]:
        train = self.config.train
        for backbone in train.backbones:
            yield f"{_trained(train.recipe_for(backbone))}."
        augment = self.config.augment.model_dump(mode="json")
        changes = [key if v is True else f"{key} {v:g}" for key, v in augment.items() if v]
        if changes := [change.replace("_", " ") for change in changes]:
            yield f"Images were augmented while fine-tuning ({', '.join(changes)})."
        members = len(train.backbones) * len(self.config.seeds) * max(1, self.config.split.folds)
        if members > 1:
            yield f"The probabilities of these {members} models were averaged."

    def _decision(self) -> Iterator[str]:
        facts, wanted = self.facts, self.facts["wanted_sensitivity"]
        yield (
            f"A temperature ({facts['temperature']:.2f}) and a correction for the class mix were "
            "fitted on validation."
        )
        relative = " relative to its fitted prior" if facts["decision"] == "balanced" else ""
        yield f"The predicted class was the one with the largest probability{relative}."
        if facts["threshold"] is not None:
            yield (
                f"A lesion was called malignant if the summed probability of "
                f"{listed(facts['malignant'])} reached {facts['threshold']:.3g}, a threshold set "
                f"on validation for a sensitivity of {exact_percent(wanted)}."
            )

    def _scores(self) -> Iterator[str]:
        if outside := [found["name"] for found in self.facts["outside"]]:
            yield f"The model was also scored on {listed(outside)}, to which nothing was fitted."
        versions = self.facts["versions"]
        yield (
            "Intervals are 95%, from a Bayesian bootstrap over the groups of the split. Changes "
            f"are paired, and were tested only with {MIN_SEEDS} or more repeats, with Holm's "
            f"correction. We used lesionforge {versions['lesionforge']}, PyTorch "
            f"{versions['torch']} and timm {versions['timm']}."
        )


def _trained(recipe: Recipe | FeatureRecipe) -> str:
    prepared = f", after {listed(recipe.preprocess)}" if recipe.preprocess else ""
    if isinstance(recipe, FeatureRecipe):
        names = listed(backbone.timm_name for backbone in recipe.backbones)
        return (
            f"A classifier ({recipe.head}) was fitted to the frozen features of {names} at "
            f"{recipe.size} px{prepared}"
        )
    start = "weights from a file" if recipe.weights_file else f"{recipe.weights} weights"
    phases = [f"in its head alone for {recipe.frozen_steps:,} steps"] if recipe.frozen_steps else []
    if recipe.steps:
        first = recipe.unfreeze_from
        depth = f"layer {first}" if isinstance(first, str) else f"{percent(first)} of its depth"
        part = f"from {depth} on" if first else "in all layers"
        but = "" if recipe.train_depthwise else " but for any depthwise filters"
        phases.append(
            f"{part}{but} for {'up to ' if recipe.patience else ''}{recipe.steps:,} steps "
            f"(peak rate {recipe.rate:g})"
        )
    growing = recipe.steps and 0 < recipe.start_size < recipe.size
    close = recipe.close_up and recipe.views > 1
    cut = f", half of them without the outer {percent(recipe.close_up)} of width and height"
    return (
        f"From {start}, {recipe.timm_name} was trained {', then '.join(phases)}, with "
        f"{_OPTIMIZERS[recipe.optimizer]} and batches of {recipe.batch}, at "
        f"{f'{recipe.start_size} to ' if growing else ''}{recipe.size} px{prepared}; it predicted "
        f"from {_counted(recipe.views, 'view')}{cut if close else ''}"
    )


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"
