"""The table of image sources, and the arms that they make. An arm is a set of sources.

A new source is one entry in `ADDED_SOURCES`, and the module `pipeline/sources/NAME.py`.
Any other name stands for a folder of images that the user generated elsewhere.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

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
    is_imported: bool = False
    """Whether it was made elsewhere, by a generator that may have seen held-out images."""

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
Arm = str


def source_named(name: str) -> ImageSource:
    known = {source.name: source for source in ADDED_SOURCES}
    # An imported source gets the GAN's terms, so that the two can be compared.
    return known.get(name) or replace(known["gan"], name=name, adjective=name, is_imported=True)


def sources_of(arm: Arm) -> list[ImageSource]:
    """What an arm adds to the real images."""
    return [] if arm in (UNBALANCED_ARM, CONTROL) else list(map(source_named, arm.split("+")))


def sources_with_stand_ins(arm: Arm) -> list[ImageSource]:
    """Every added source that an arm's training set may draw from."""
    names = {name for source in sources_of(arm) for name in (source.name, source.stand_in)}
    return [source_named(name) for name in source_names(names) if name in names - {REAL}]


def source_names(used: Iterable[str]) -> list[str]:
    """Those of the table, then the imported ones among `used`."""
    return [*SOURCE_NAMES, *sorted(set(used) - set(SOURCE_NAMES))]
