"""Settings of the GAN and of its gate."""

from typing import Literal

from pydantic import Field

from lesionforge.data.settings import Fraction, KeyedSettings, Settings
from lesionforge.nets.settings import Backbone

SHAPE_SETTINGS = ("size", "width", "code_size")
"""Two generators that agree in these can share their weights."""


class GanSettings(Settings):
    size: Literal[32, 64, 128, 256] = 64
    """Side of the generated images, in pixels."""
    total_kimg: float = Field(56, gt=0)
    """Thousands of real images shown."""
    batch: int = Field(16, ge=2)
    """Images a step."""
    rate: float = Field(2e-3, gt=0)
    """Adam's learning rate, for both networks."""
    width: int = Field(16, ge=4)
    """Channels at full size. They double at each smaller size, up to eight times this."""
    code_size: int = Field(64, ge=4)
    """Numbers that describe a lesion's layout and texture to the generator."""
    anchor_weight: float = Field(4, ge=0)
    """Pull towards the real image whose code a sample was drawn from. It keeps the variety."""
    class_weight: float = Field(0.5, ge=0)
    """Weight of the discriminator's class loss."""
    spread: float = Field(1.05, gt=0)
    """Standard deviation of sampled codes, relative to that of the class's real codes."""
    class_contrast: float = Field(0.4, ge=0)
    """Sampled codes move this much further from the other classes, which makes them clearer."""
    class_power: Fraction = 0.3
    """Classes are drawn in proportion to their size to this power."""
    snapshots: int = Field(4, ge=1)
    """Points in training at which samples are drawn and scored. The best one is kept."""
    discriminator: Backbone = Backbone(model="mobilenetv2")
    """The frozen network under the discriminator's heads."""
    seed: int = 0
    """Seed of training and of the samples."""


class GateSettings(KeyedSettings):
    optional = ("by_texture", "align_copies")

    judge: Backbone = Backbone(model="mobilenetv3")
    """The frozen network that judges samples and snapshots, and flags odd images in `predict`."""
    by_texture: bool = False
    """Judge a sample's class by all levels of that network, which tells classes apart better."""
    align_copies: bool = False
    """Also find copies that are shifted, zoomed or turned by any angle, by their keypoints."""
    samples: int = Field(3500, ge=2)
    """Samples drawn in all, the same number for each class."""
    reference: int = Field(500, ge=4)
    """Most real images of one class that the judge learns from."""
    min_kept: Fraction = 0.25
    """A class fails when a smaller share of its samples passes."""
    min_variety: Fraction = 0.7
    """A class fails when its samples differ less than this share of what real images do."""
    min_coverage: Fraction = 0.25
    """A class fails when it covers less than this share of what other real images cover."""
    max_copies: Fraction = 0.25
    """A class fails when a larger share of its samples are copies of training images."""
    pick: Literal["all", "hard", "diverse"] = "all"
    """Of the samples that pass: all, the half the judge is least sure of, or a spread-out half."""
