"""Settings for reading, splitting and balancing. Nothing heavy is imported, so checks are quick."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

SPLITS = ("train", "val", "test")


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("give the lower bound first")
    return bounds


def _as_list(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.strip("[]").split(",") if item.strip()]
    return [value] if isinstance(value, int) else value


def _distinct[Item](items: list[Item]) -> list[Item]:
    return list(dict.fromkeys(items))


type Several[Item] = Annotated[list[Item], BeforeValidator(_as_list), AfterValidator(_distinct)]
"""A list that a command line may also give as `a,b`, or as one value."""
Preprocessing = Annotated[
    list[Literal["denoise", "clahe", "segment"]],
    BeforeValidator(_as_list),
    AfterValidator(lambda steps: [s for s in ("denoise", "clahe", "segment") if s in steps]),
]
Fraction = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
_Positive = Annotated[float, Field(gt=0)]
_NotNegative = Annotated[float, Field(ge=0)]
PositiveRange = Annotated[tuple[_Positive, _Positive], AfterValidator(_ordered)]
NotNegativeRange = Annotated[tuple[_NotNegative, _NotNegative], AfterValidator(_ordered)]


class Settings(BaseModel):
    """Base of every settings table: unknown keys are errors, and docstrings feed the manual."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


class KeyedSettings(Settings):
    """Settings that are part of cache keys, for which they are dumped with a context."""

    optional: ClassVar[tuple[str, ...]] = ()
    """Settings that enter a key only once they are set, so that a new one retrains nothing."""

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        for_key = info.context is not None
        unset = [name for name in self.optional if for_key and not getattr(self, name)]
        return {name: value for name, value in dump(self).items() if name not in unset}


class LabelSettings(KeyedSettings):
    optional = ("folder_level", "only", "ignore_names")

    label_column: str = ""
    """The column with the class, or `folder` for the folders' names. Empty: recognise it."""
    image_column: str = ""
    """The column with the image's id or path, or several: `clinic,derm`. Empty: recognise it."""
    folder_level: int = Field(0, ge=0)
    """Which folder below the data, counted from 1, names the class. 0: recognise it."""
    only: dict[str, Several[str]] = {}
    """Use only images with such a value in a column: `{image_type = "dermoscopic"}`."""
    ignore_names: bool = False
    """Never take patient or lesion ids from the names of files and folders."""
    group_column: str = ""
    """The column with the patient or lesion. Empty: recognise it."""
    rename: dict[str, str] = {}
    """Label values to rename or merge, such as `{mel = "malignant"}`."""
    drop: Several[str] = []
    """Label values whose images are left out."""
    keep: Several[str] = []
    """The only classes to use, by their label or their usual full name. Empty: all."""
    as_malignancy: bool = False
    """Merge the usual class names into `benign` and `malignant`."""


class SplitSettings(Settings):
    by: Literal["group", "image"] = "group"
    """`image` lets a lesion lie on both sides, as many papers do. The results are optimistic."""
    val: float = Field(0.1, gt=0, lt=1)
    """Share of each class for validation."""
    test: float = Field(0.2, gt=0, lt=1)
    """Share of each class for the test."""
    folds: int = Field(0, ge=0, le=50)
    """Cross-validate: all that is not test is dealt into this many folds. 0: one validation."""
    keep_given: bool = True
    """Keep a split that the data brings: `train` and `test` folders, or a `split` column."""
    seed: int = 0
    """Seed of the split, apart from the seeds of the models."""

    @model_validator(mode="after")
    def _leave_training_rows(self) -> Self:
        if self.val + self.test >= 1:
            raise ValueError("val and test must add up to less than 1")
        if self.folds == 1:
            raise ValueError("folds must be 0, or at least 2")
        return self


class BankSettings(KeyedSettings):
    optional = (
        *("white_balance", "gamma", "saturation", "sharpen", "compress"),
        *("dark_corners", "dark_ring", "hair", "ruler", "bubbles", "least_images"),
    )

    flip_horizontal: Fraction = 0.5
    """Probability of a left-right flip."""
    flip_vertical: Fraction = 0.5
    """Probability of an up-down flip."""
    shift: Range = (-0.2, 0.2)
    """Shift along each axis, as a share of the side."""
    rotate_degrees: Range = (-30, 30)
    """Rotation."""
    scale: PositiveRange = (0.5, 1.5)
    """Zoom."""
    border: Literal["reflect", "black"] = "reflect"
    """What fills the corners that a shift, rotation or zoom uncovers."""
    multiply: PositiveRange = (0.8, 1.2)
    """Brightness factor."""
    contrast: PositiveRange = (0.6, 1.4)
    """Linear contrast around 127."""
    blur_sigma: NotNegativeRange = (0, 3)
    """Gaussian blur, in pixels of a 256 px image; scaled to the stored size."""
    white_balance: float = Field(0.0, ge=0, lt=1)
    """Largest change of one colour channel."""
    gamma: Fraction = 0.0
    """Gamma lies between 1 + this and its inverse."""
    saturation: Fraction = 0.0
    """Largest change of saturation."""
    sharpen: Fraction = 0.0
    """Share of the images that are sharpened, and not blurred."""
    compress: Fraction = 0.0
    """Share of the images that are saved as a poor JPEG."""
    dark_corners: Fraction = 0.0
    """Share of the images whose light falls off towards the corners."""
    dark_ring: Fraction = 0.0
    """Share of the images that are seen through a dermoscope's ring."""
    hair: Fraction = 0.0
    """Share of the images that get hairs."""
    ruler: Fraction = 0.0
    """Share of the images that get a ruler's marks."""
    bubbles: Fraction = 0.0
    """Share of the images that get air bubbles."""
    least_images: int = Field(0, ge=0)
    """For small data, transform each image more often, until the bank holds this many."""
    extra: dict[str, dict[str, Any]] = {}
    """More imgaug transforms, with their arguments: `{Crop = {percent = [0, 0.1]}}`."""
    seed: int = 0
    """Seed of the pool."""


class BalanceSettings(Settings):
    power: Fraction = 0.5
    """Classes are drawn in proportion to their size to this power: 0 levels them."""
    count: int = Field(0, ge=0)
    """Bring every class to this many images instead, dropping what a class has over. 0: no."""
    drop_majority: bool = False
    """Bring every class down to the size of the smallest instead."""
    rare_only: bool = False
    """New images fill only what a class lacks, in place of the shares. This teaches a shortcut."""
    bank_share: float = Field(0.25, gt=0, le=0.9)
    """Share of every class's draws that are bank images, in the `bank` arm."""
    gan_share: float = Field(0.25, gt=0, le=0.9)
    """The same for generated images, in the `gan` arm. `bank+gan` takes half of each share."""
    gan_early_only: bool = False
    """Use generated images in the first half of training only."""
    max_images: int = Field(40_000, ge=10)
    """Cap on the nominal size of a balanced set, and so on the bank."""
