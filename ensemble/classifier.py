"""A backbone with a head: building it, freezing it, predicting with it and storing it."""

import copy
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from timm.layers import DropPath
from torch import Tensor, nn

from lesionforge.data.errors import UserError, examples
from lesionforge.data.labels.diagnoses import full_name
from lesionforge.data.pixels.selection import Selection
from lesionforge.data.progress import OnDone, ignore_done
from lesionforge.ensemble.settings import Recipe
from lesionforge.ensemble.views import views_of
from lesionforge.nets.backbones import Body, load_body
from lesionforge.nets.batches import in_batches
from lesionforge.nets.checkpoints import save_state
from lesionforge.nets.descriptions import read_description
from lesionforge.nets.device import Compute
from lesionforge.nets.levels import LevelsBody
from lesionforge.nets.speedups import folded, is_depthwise


class Classifier(nn.Module):
    def __init__(self, recipe: Recipe, classes: Sequence[str]) -> None:
        super().__init__()
        self.recipe, self.classes = recipe, list(classes)
        self.body = load_body(recipe, recipe.size)
        if recipe.levels:
            self.body = _at_levels(self.body, recipe)
        try:
            with torch.no_grad():
                width = self.body(torch.zeros(1, 3, recipe.size, recipe.size)).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"{recipe.model} cannot take images of {recipe.size} px; change its `size`: {error}"
            ) from error
        self.dropout, self.width = nn.Dropout(recipe.dropout), width
        widths = [width, *recipe.dense]
        hidden: list[nn.Module] = [
            layer
            for before, after in pairwise(widths)
            for layer in (nn.Linear(before, after), nn.ReLU(), nn.Dropout(recipe.dropout))
        ]
        if recipe.levels:  # their values differ by orders of magnitude
            hidden.insert(0, nn.BatchNorm1d(width, momentum=0.05, affine=False))
        last = nn.Linear(widths[-1], len(classes))
        if recipe.random_head:
            nn.init.xavier_uniform_(last.weight)
        else:  # so that it sends no noise into the pretrained layers
            nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.head: nn.Module = nn.Sequential(*hidden, last) if hidden else last
        self._freeze()
        if recipe.drop_path:
            self._let_blocks_be_skipped()

    def forward(self, images: Tensor) -> Tensor:
        return self.classify(self.body(images))

    def classify(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.head(self.dropout(features.float()))

    @property
    def last_layer(self) -> nn.Linear:
        return [layer for layer in self.head.modules() if isinstance(layer, nn.Linear)][-1]

    def layers(self) -> list[tuple[str, nn.Module]]:
        """The backbone's modules that hold weights themselves, first to last."""
        modules = self.body.network.named_modules()
        return [(name, module) for name, module in modules if list(module.parameters(False))]

    def train(self, mode: bool = True) -> Classifier:
        super().train(mode)
        for module in self._frozen:
            module.training = False  # or its batch-norm statistics would move
        return self

    def _let_blocks_be_skipped(self) -> None:
        """timm's residual blocks each keep a place for this. A network without any is unchanged."""
        places = [
            (block, name)
            for block in self.body.modules()
            for name in ("drop_path", "drop_path1", "drop_path2")
            if hasattr(block, name)
        ]
        for depth, (block, name) in enumerate(places, 1):
            chance = self.recipe.drop_path * depth / len(places)
            setattr(block, name, DropPath(chance).eval())

    def _freeze(self) -> None:
        layers, start = self.layers(), self.recipe.unfreeze_from
        if isinstance(start, str):
            matches = [
                i for i, (name, _) in enumerate(layers) if f"{name}.".startswith(f"{start}.")
            ]
            if not matches:
                blocks = dict.fromkeys(".".join(name.split(".")[:2]) for name, _ in layers if name)
                raise UserError(
                    f"{self.recipe.model} has no layer '{start}' to unfreeze from. "
                    f"It has {examples(blocks, 20)}."
                )
            first = matches[0]
        else:
            first = round(start * len(layers))
        self._frozen = [
            module
            for depth, (_, module) in enumerate(layers)
            if depth < first or (is_depthwise(module) and not self.recipe.train_depthwise)
        ]
        for module in self._frozen:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)


@torch.no_grad()
def take_over_head(model: Classifier, earlier: Classifier) -> None:
    """Classes are matched by name. A new one starts as the mean of the earlier ones."""
    known, state = list(map(full_name, earlier.classes)), earlier.head.state_dict()
    rows = [known.index(n) if (n := full_name(name)) in known else -1 for name in model.classes]
    for key in list(state)[-2:]:  # the last layer's weight and bias
        state[key] = torch.cat([state[key], state[key].mean(0, keepdim=True)])[rows]
    try:
        model.head.load_state_dict(state)
    except RuntimeError as error:
        raise UserError(
            f"The head of {model.recipe.model} cannot be kept with other `dense` or `levels`. "
            "Set its keep_head=false."
        ) from error


def _at_levels(body: Body, recipe: Recipe) -> LevelsBody:
    pooled = LevelsBody(body, recipe.levels)
    try:
        with torch.no_grad():
            pooled.maps(torch.zeros(1, 3, recipe.size, recipe.size))
    except (AttributeError, AssertionError, IndexError, TypeError) as error:
        raise UserError(
            f"{recipe.model} has no levels {recipe.levels}; change its `levels`, or make them []."
        ) from error
    return pooled


class Predictor:
    """A model's softmax outputs, averaged over its views."""

    def __init__(self, model: Classifier, compute: Compute, views: int | None = None) -> None:
        self._size, self._views = model.recipe.size, views or model.recipe.views
        self._body, self._head, self._compute = (
            folded(model.body, self._size),
            copy.deepcopy(model.head).eval(),
            compute,
        )
        self._classes, self._close_up = len(model.classes), model.recipe.close_up

    @torch.no_grad()
    def __call__(self, images: Selection, on_done: OnDone = ignore_done) -> NDArray[np.float64]:
        results = [torch.empty(0, self._classes)]
        for features in self._features(images, on_done):
            results.append(
                self._head(features).unflatten(0, (self._views, -1)).softmax(-1).mean(0).cpu()
            )
        return torch.cat(results).double().numpy()

    @torch.no_grad()
    def last_inputs(self, images: Selection, on_done: OnDone = ignore_done) -> Tensor:
        """(views, images, width): what the head's last layer gets."""
        before = self._head[:-1] if isinstance(self._head, nn.Sequential) else nn.Identity()
        batches = self._features(images, on_done)
        parts = [before(each).unflatten(0, (self._views, -1)).cpu() for each in batches]
        return torch.cat(parts, dim=1)

    def _features(self, images: Selection, on_done: OnDone) -> Iterator[Tensor]:
        """For each batch, one view after the other."""
        for batch in in_batches(images, self._size, self._compute.device):
            views = views_of(batch, self._views, self._close_up)
            with self._compute.autocast():
                features = [self._body(view) for view in views]
            yield torch.cat(features).float()
            on_done(len(batch))


def predict(
    model: Classifier, images: Selection, compute: Compute, views: int | None = None
) -> NDArray[np.float64]:
    return Predictor(model, compute, views)(images)


def save_classifier(model: Classifier, path: Path) -> None:
    """One file with the weights, the normalisation, the class names and the image size."""
    recipe = model.recipe.model_dump(exclude={"weights"}) | {"model": model.recipe.timm_name}
    save_state(model.state_dict(), path, json.dumps({"classes": model.classes, "recipe": recipe}))


def load_classifier(path: Path) -> Classifier:
    description = json.loads(read_description(path))
    model = Classifier(Recipe(**description["recipe"], weights="random"), description["classes"])
    model.load_state_dict(load_file(path))  # mapped, so that the weights are copied once
    return model.eval()
