"""Settings of the classifiers and of the decision."""

from typing import Literal, Self

from pydantic import (
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from lesionforge.data.settings import Fraction, KeyedSettings, Preprocessing, Settings, Several
from lesionforge.ensemble.heads import HEADS
from lesionforge.nets.settings import Backbone

DecisionRule = Literal["balanced", "most_probable"]


class Training(KeyedSettings):
    """How a backbone is trained."""

    optional = (
        "drop_path",
        "mixup",
        "levels",
        "start_cropped",
        "keep_head",
        "constant_rate",
        "random_head",
        "unclipped",
        "close_up",
    )

    preprocess: Preprocessing = []
    """Any of `denoise`, `clahe` and `segment`. They are applied in that order."""
    size: int = Field(224, ge=16, le=1024)
    """Side of the network's input, in pixels."""
    start_size: int = Field(0, ge=0)
    """Train at this smaller side first, and grow to `size`. 0: always `size`."""
    start_cropped: bool = False
    """Reach the smaller sides by cutting the frame's edges off, which keeps the fine detail."""
    frozen_steps: int = Field(0, ge=0)
    """Steps that train the head alone, on features that are computed once."""
    frozen_rate: float = Field(1e-3, gt=0)
    """Peak learning rate of the frozen phase."""
    steps: int = Field(1000, ge=0)
    """Fine-tuning steps."""
    batch: int = Field(32, ge=2)
    """Images a step."""
    optimizer: Literal["adamw", "adam", "sgd", "rmsprop"] = "adamw"
    """SGD has momentum 0.9."""
    rate: float = Field(1e-3, gt=0)
    """Peak learning rate: a tenth of the steps warm up to it, the rest decay linearly to 0."""
    constant_rate: bool = False
    """Both phases keep their peak rate from the first step to the last."""
    unclipped: bool = False
    """Take each gradient whole. Otherwise its norm is cut to 5."""
    first_layer_factor: float = Field(1, gt=0, le=1)
    """The first layer's rate as a share of `rate`; it grows geometrically with depth."""
    head_factor: float = Field(1, gt=0)
    """The head's rate while fine-tuning, as a multiple of `rate`."""
    weight_decay: float = Field(0.05, ge=0)
    """Applied to matrices and filters, not to biases and norms."""
    unfreeze_from: Fraction | str = 0.0
    """Layers before this stay frozen: a share of the depth, or a layer's name such as `layer3`."""
    train_depthwise: bool = True
    """`false` keeps depthwise filters as pretrained, which about halves the time on a CPU."""
    compile: bool = False
    """Compile the network. It needs a C++ compiler, and starts slowly: for long runs."""
    dropout: float = Field(0, ge=0, lt=1)
    """Dropout before each layer of the head."""
    drop_path: float = Field(0.0, ge=0, lt=1)
    """Chance that an image skips the last residual block; it falls to 0 at the first."""
    mixup: Fraction = 0.0
    """Share of the images that are blended with another, labels included."""
    levels: Several[int] = []
    """Blocks or stages, from 0, whose maps the head sees pooled. `[]`: the network's own output."""
    keep_head: bool = False
    """Where `weights` is a member's file, its head stays too, for the classes that it knows."""
    random_head: bool = False
    """The head's last layer starts from Glorot's random weights, and not from zero."""
    dense: list[PositiveInt] = []
    """Widths of hidden layers in the head."""
    label_smoothing: float = Field(0, ge=0, lt=1)
    """Share of each target that is spread over all classes."""
    checks: int = Field(5, ge=1)
    """How often fine-tuning measures validation, for the learning curve and early stopping."""
    patience: int = Field(0, ge=0)
    """Stop after this many checks without a better macro AUC, and keep the best. 0: never."""
    views: Literal[1, 2, 4, 8] = 4
    """Flips and quarter turns that a prediction averages."""
    close_up: float = Field(0.0, ge=0, le=0.5)
    """Share of the side that the second half of the views cuts off, as `augment.zoom` does."""

    @model_validator(mode="after")
    def _train_something(self) -> Self:
        if self.steps + self.frozen_steps == 0:
            raise ValueError("steps and frozen_steps cannot both be 0")
        if 0 < self.start_size < 16:
            raise ValueError("start_size must be 0, or at least 16")
        return self


class Recipe(Training, Backbone):
    """A backbone, and how it is trained."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class FeatureRecipe(Settings):
    """A classical classifier on the joined features of frozen backbones."""

    head: str
    backbones: list[Backbone]
    size: int
    preprocess: Preprocessing

    @field_validator("head")
    @classmethod
    def _known(cls, head: str) -> str:
        if head not in HEADS:
            raise ValueError(f"before the colon, name one of {', '.join(HEADS)}")
        return head


class AugmentSettings(KeyedSettings):
    """The augmentation that every image of every arm gets while it is trained on."""

    optional = ("stretch", "saturation", "gamma", "sharpness", "dark_ring")

    rotate_degrees: float = Field(180, ge=0, le=180)
    """Largest rotation either way."""
    flip: bool = True
    """Mirror half of the images."""
    zoom: float = Field(0.25, ge=0, lt=1)
    """Largest share of the side that zooming in cuts off."""
    shift: float = Field(0.05, ge=0, lt=1)
    """Largest shift, as a share of the side."""
    brightness: float = Field(0.15, ge=0, lt=1)
    """Largest change of brightness and of contrast."""
    tint: float = Field(0.05, ge=0, lt=1)
    """Largest change of one colour channel."""
    stretch: float = Field(0.0, ge=0, lt=1)
    """Largest change of width and of height, each by itself."""
    saturation: Fraction = 0.0
    """Largest change of saturation."""
    gamma: Fraction = 0.0
    """Gamma lies between 1 + this and its inverse."""
    sharpness: Fraction = 0.0
    """Largest share of the finest detail that is taken away or added."""
    dark_ring: Fraction = 0.0
    """Share of the images that get a dermoscope's dark corners."""

    @property
    def changes_images(self) -> bool:
        return any(self.model_dump().values())
