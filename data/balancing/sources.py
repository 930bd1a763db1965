"""The table of image sources, and the arms that they make. An arm is a set of sources.

A new source is one entry in `ADDED_SOURCES`, and the module `pipeline/sources/NAME.py`.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Literal

REAL = "real"


@dataclass(frozen=True)
class ImageSource:
    name: str
    adjective: str
    """What the report calls its images."""
    share_setting: str
    """The setting of `balance` that gives its share of every class's draws."""
    look: str
    """The shortcut check's name for real images that were made to look like this source's."""
    look_caption: str
    early_only_setting: str = ""
    """A switch of `balance` that confines it to the first half of training."""
    gated: bool = False
    """Whether its images must pass the gate and the review."""
    stand_in: str = REAL
    """The source that fills its share where the gate leaves too few images."""

    @property
    def balance_settings(self) -> set[str]:
        return {"rare_only", self.share_setting, self.early_only_setting} - {""}


ADDED_SOURCES = (
    ImageSource(
        name="bank",
        adjective="transformed",
        share_setting="bank_share",
        look="bank",
        look_caption="through the bank",
    ),
    ImageSource(
        name="gan",
        adjective="generated",
        share_setting="gan_share",
        look="small",
        look_caption="down to the GAN's size and back",
        early_only_setting="gan_early_only",
        gated=True,
        stand_in="bank",
    ),
)
SOURCE_NAMES = (REAL, *(source.name for source in ADDED_SOURCES))

UNBALANCED_ARM, CONTROL = "none", "resample"
ARMS = (
    UNBALANCED_ARM,
    CONTROL,
    *(
        "+".join(source.name for source in sources)
        for count in range(1, len(ADDED_SOURCES) + 1)
        for sources in combinations(ADDED_SOURCES, count)
    ),
)
if TYPE_CHECKING:
    Arm = str
else:
    Arm = Literal[ARMS]  # so that checking the settings lists them


def sources_of(arm: Arm) -> list[ImageSource]:
    """What an arm adds to the real images."""
    return [source for source in ADDED_SOURCES if source.name in arm.split("+")]


def sources_with_stand_ins(arm: Arm) -> list[ImageSource]:
    """Every added source that an arm's training set may draw from."""
    names = {name for source in sources_of(arm) for name in (source.name, source.stand_in)}
    return [source for source in ADDED_SOURCES if source.name in names]
