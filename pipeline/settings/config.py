"""Every setting of a run, typed and checked."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, TypeAdapter, field_validator, model_validator

from lesionforge.data.balancing.sources import ARMS, CONTROL, REAL, Arm, ImageSource, sources_of
from lesionforge.data.errors import UserError, examples
from lesionforge.data.settings import (
    BalanceSettings,
    BankSettings,
    KeyedSettings,
    LabelSettings,
    Settings,
    Several,
    SplitSettings,
)
from lesionforge.data.sources.download import HAM10000, download_folder
from lesionforge.ensemble.settings import (
    AugmentSettings,
    DecisionRule,
    FeatureRecipe,
    Recipe,
    Training,
)
from lesionforge.gan.settings import GanSettings, GateSettings
from lesionforge.nets.hub import is_hub_name
from lesionforge.nets.settings import Backbone, Device, Precision

LoopName = Literal["gan", "compare", "train", "distil"]
LOOPS = ("gan", "compare", "train")
"""Those of the run itself."""
CHOSEN = "chosen"
_TAKEN_NAMES = (*ARMS, REAL, CHOSEN, "unbalanced", "backbones", "ensemble", "final", "metadata")
_NAMES = TypeAdapter(Several[str])


class CompareSettings(KeyedSettings):
    optional = ("other_cameras",)

    arms: Several[Arm] = list(ARMS)
    """The arms to compare. `resample`, the control, is always among them. `[]`: no comparison."""
    seeds: Several[int] = Field([0, 1, 2], min_length=1)
    """With fewer than three, differences are shown but no arm can displace `resample`."""
    other_cameras: bool = False
    """Choose by macro AUC on validation under changes of camera, not on validation as it is."""
    recipe: Recipe = Recipe(model="mobilenetv3_small")
    """The cheap backbone on which the arms are compared."""

    @field_validator("arms")
    @classmethod
    def _with_control(cls, arms: list[Arm]) -> list[Arm]:
        own = [arm for arm in ARMS if arms and arm in [*arms, CONTROL]]
        return [*own, *(arm for arm in arms if arm not in ARMS)]

    @field_validator("recipe")
    @classmethod
    def _equal_steps(cls, recipe: Recipe) -> Recipe:
        if recipe.patience:
            raise ValueError("patience must be 0, because arms are compared at equal steps")
        return recipe


class TrainSettings(KeyedSettings):
    optional = ("means",)

    backbones: Several[str] = Field(["mobilenetv3"], min_length=1)
    """Short or timm names, names from `train.per_backbone`, or such as `svm:vgg16+resnet18`."""
    arms: Several[Arm] = Field([CHOSEN], min_length=1)
    """An ensemble is trained on each. The final one is the chosen arm's, else the last one's."""
    recipe: Training = Training()
    """How all backbones are trained."""
    per_backbone: dict[str, dict[str, Any]] = {}
    """For one backbone, changes to `train.recipe`, and its `model` and `weights`."""
    variants: dict[str, dict[str, Any]] = {}
    """Changes to try beside the ensemble, by name: `{frozen = {steps = 0}}`. `only` lists where."""
    means: dict[str, Several[str]] = {}
    """Some backbones' mean, as a step in the report if all are trained: `{two = ["a", "b"]}`."""

    def targets_of(self, variant: str) -> list[str]:
        everywhere = [*self.backbones, *self.per_backbone]
        return _NAMES.validate_python(self.variants[variant].get("only", everywhere))

    def recipe_for(self, name: str, variant: str = "") -> Recipe | FeatureRecipe:
        changes = {}
        if variant and name in self.targets_of(variant):
            changes = {key: value for key, value in self.variants[variant].items() if key != "only"}
        own = self.recipe.model_dump() | {"model": name} | self.per_backbone.get(name, {}) | changes
        recipe = Recipe.model_validate(own)
        head, colon, parts = name.partition(":")
        if not colon or is_hub_name(name):
            return recipe
        named = [
            self.recipe_for(part).model_dump(include={"model", "weights"})
            for part in parts.split("+")
        ]
        shared = recipe.model_dump(include={"size", "preprocess"})
        return FeatureRecipe.model_validate({"head": head, "backbones": named, **shared})


class DistilSettings(Settings):
    recipe: Recipe = Recipe(
        model="mobilenetv3",
        size=192,
        start_size=128,
        steps=2000,
        train_depthwise=False,
        checks=3,
        views=1,
    )
    """The student of `lesionforge distil`. It starts from the ensemble's member of its kind."""
    passes: float = Field(6, ge=1)
    """How often the student sees each image that the ensemble has labelled for it."""
    temperature: float = Field(2, ge=1)
    """How much the ensemble's probabilities are softened for it."""

    @field_validator("recipe")
    @classmethod
    def _learns_from_lessons(cls, recipe: Recipe) -> Recipe:
        if recipe.frozen_steps:
            raise ValueError("frozen_steps must be 0, because a student learns in all its layers")
        return recipe


class PaperSettings(Settings):
    title: str = ""
    """The paper that these settings follow. With one, the run prints every model's scores."""
    note: str = ""
    """Shown with them."""
    on_ham10000: dict[str, dict[str, dict[str, float]]] = {}
    """Its figures, by model, arm and measure. Shown beside ours when the data is HAM10000."""


class ReportSettings(Settings):
    subgroups: Several[str] = []
    """Columns to break the results down by, besides sex, age, site and skin type."""
    mistakes: int = Field(12, ge=0, le=200)
    """Confident errors shown as pictures. 0 keeps patients' images out of the report."""


class MetadataSettings(Settings):
    columns: Several[str] = []
    """Columns such as `age,sex,localization`, as a late step. They can give the source away."""


class AuditSettings(Backbone):
    size: int = Field(168, ge=16, le=1024)
    """Side of the frozen network's input."""
    levels: Several[int] = Field([3, 5, 7, 9, 11], min_length=1)
    """Its blocks or stages whose maps are pooled."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class StartSettings(Settings):
    seen: str = ""
    """The folder with what the model of `--start-from` has seen. That option sets these three."""
    images: str = ""
    """Its run's stored images, by which cropped copies of them are found."""
    generator: str = ""
    """Its run's generator."""


class OutsideSet(Settings):
    data: str = Field(min_length=1)
    """Its folder or archive (`--outside NAME=PATH`)."""
    labels_file: str = ""
    """Its label table. Empty: look for it among its data."""
    labels: LabelSettings = LabelSettings()
    map: dict[str, Several[str]] = {}
    """The classes that a label means, where its name does not say: `{Cancer = ["mel", "bcc"]}`."""


class ComputeSettings(Settings):
    device: Device = "auto"
    """`auto` takes CUDA, else the CPU, which the demo always takes. `mps` has not been run."""
    precision: Precision | Literal["auto"] = "auto"
    """`auto` takes the fastest that the hardware has. The run keeps what it took."""
    threads: int = Field(0, ge=0)
    """Threads for one model; on a CPU they change its weights. 0: a share of the cores."""
    graphs: bool = True
    """On CUDA, replay each step as one graph, and share large cards."""
    workers: int = Field(0, ge=0)
    """Models trained side by side on this machine. 0: what the cores and the GPUs allow."""

    @property
    def arithmetic(self) -> dict[str, Any]:
        """The settings that change a network's results."""
        return {"precision": self.precision, "threads": self.threads}


class Config(Settings):
    preset: str = ""
    """The preset that these settings start from."""
    data: str = ""
    """The data folder or archive, or `ham10000` (`--data`). Empty: the demo's drawn images."""
    labels_file: str = ""
    """The label table (`--labels`). Empty: look for it among the data."""
    split_file: str = ""
    """A table of `image_id,split` (`--split-file`)."""
    image_size: int = Field(224, ge=16, le=1024)
    """Side at which images are stored, in pixels."""
    fit_to_data: Several[LoopName] = []
    """Stages whose steps are meant for 7,000 training images, and scale with the data's size."""
    small_data: dict[str, dict[LoopName | Literal["gate"], dict[str, Any]]] = {}
    """For at most so many training images, other settings of the stages in `fit_to_data`."""
    budget_minutes: float = Field(0, ge=0)
    """Scale all steps so that a whole run takes about this long here. The steps are then saved."""
    decision: DecisionRule = "balanced"
    """`balanced` lets every class count the same; `most_probable` favours common classes."""
    seeds: Several[int] = Field([0], min_length=1)
    """Every backbone of the ensemble is trained once for each seed."""
    malignant: Several[str] = []
    """The malignant classes. Empty: recognise them, if all class names are usual ones."""
    sensitivity: float = Field(0.95, gt=0, le=1)
    """Share of new malignant lesions that the threshold for malignancy is set to find."""
    check_photos: bool = False
    """The model flags poor photos and refuses unusable ones, by limits from the training images."""
    licence: str = ""
    """The data's licence, for the model card. Empty: what the data itself shows."""
    outside: dict[str, OutsideSet] = {}
    """Labelled sets from elsewhere, by name. Every step is scored on them; they choose nothing."""
    synthetic: dict[str, str] = {}
    """Class folders of images generated elsewhere, by name. Each is gated, and becomes an arm."""
    labels: LabelSettings = LabelSettings()
    split: SplitSettings = SplitSettings()
    balance: BalanceSettings = BalanceSettings()
    bank: BankSettings = BankSettings()
    gan: GanSettings = GanSettings()
    gate: GateSettings = GateSettings()
    augment: AugmentSettings = AugmentSettings()
    compare: CompareSettings = CompareSettings()
    train: TrainSettings = TrainSettings()
    distil: DistilSettings = DistilSettings()
    metadata: MetadataSettings = MetadataSettings()
    audit: AuditSettings = AuditSettings(model="dinov2_small")
    start: StartSettings = StartSettings()
    report: ReportSettings = ReportSettings()
    paper: PaperSettings = PaperSettings()
    compute: ComputeSettings = ComputeSettings()

    @field_validator("small_data")
    @classmethod
    def _named_by_counts(cls, tables: dict[str, Any]) -> dict[str, Any]:
        if not all(map(str.isdecimal, tables)):
            raise ValueError("name each table with a number of training images")
        return tables

    @field_validator("outside", "synthetic")
    @classmethod
    def _fit_for_folders(cls, sets: dict[str, Any]) -> dict[str, Any]:
        if not all(re.fullmatch(r"\w[\w-]{0,39}", name) for name in sets):
            raise ValueError("name each set with up to 40 letters, digits, _ and -")
        if len(set(map(str.casefold, sets))) < len(sets):
            raise ValueError("two names differ only in letter case")
        return sets

    @field_validator("synthetic")
    @classmethod
    def _new_names(cls, folders: dict[str, str]) -> dict[str, str]:
        if taken := [name for name in folders if name.casefold() in _TAKEN_NAMES]:
            raise ValueError(f"'{taken[0]}' names a step of the report; choose another name")
        return {name: folder for name, folder in folders.items() if folder}

    @model_validator(mode="after")
    def _known_arms(self) -> Self:
        known = [*ARMS, *self.synthetic]
        named = {"compare": self.compare.arms, "train": set(self.train.arms) - {CHOSEN}}
        for table, arms in named.items():
            if unknown := [arm for arm in arms if arm not in known]:
                raise UserError(
                    f"{table}.arms names {examples(unknown)}, "
                    f"but the arms are {examples(known, 20)}."
                )
        return self

    @property
    def compared_arms(self) -> list[Arm]:
        """Imported images are compared whenever anything is."""
        arms = self.compare.arms
        return list(dict.fromkeys([*arms, *self.synthetic])) if arms else []

    @property
    def data_path(self) -> Path | None:
        if self.data == HAM10000:
            return download_folder()
        return Path(self.data) if self.data else None

    @property
    def gated_sources(self) -> list[ImageSource]:
        """Those of this run's arms whose images pass the gate."""
        arms = [*self.compare.arms, *self.train.arms, *self.synthetic]
        used = [source for arm in arms if arm != CHOSEN for source in sources_of(arm)]
        return [source for source in dict.fromkeys(used) if source.gated]

    def refuse_inside_data(self, path: Path) -> None:
        folders = [self.data_path, *(outside.data for outside in self.outside.values())]
        folders += self.synthetic.values()
        if any(folder and path.resolve().is_relative_to(folder) for folder in folders):
            raise UserError(
                f"{path} lies inside the data, where nothing is written. Choose another."
            )
