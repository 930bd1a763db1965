"""More or fewer steps than a preset names: for the size of the data, or for a time budget."""

import math
from collections.abc import Collection

from lesionforge.pipeline.settings.config import LOOPS, Config
from lesionforge.pipeline.settings.layers import Table, merged

_PRESET_TRAINING_IMAGES = 7000
_FEWEST_DOUBLINGS, _MOST_DOUBLINGS = -3, 2


def data_factor(training_images: int) -> float:
    """The root of the size, in whole doublings, so that a few more images change no step count."""
    doublings = round(math.log2(training_images / _PRESET_TRAINING_IMAGES) / 2)
    return 2.0 ** min(max(doublings, _FEWEST_DOUBLINGS), _MOST_DOUBLINGS)


def for_data(config: Config, training_images: int) -> Config:
    if config.budget_minutes:
        return config
    scaled = _scaled(config, data_factor(training_images), config.fit_to_data)
    if not (name := small_data_table(config, training_images)):
        return scaled
    fitted = {*config.fit_to_data, *(["gate"] if "gan" in config.fit_to_data else [])}
    changes: Table = {key: own for key, own in config.small_data[name].items() if key in fitted}
    return Config.model_validate(merged(scaled.model_dump(), changes))


def small_data_table(config: Config, training_images: int) -> str:
    """The name of the smallest that is large enough. Empty if there is none."""
    fitting = [name for name in config.small_data if training_images <= int(name)]
    return min(fitting, key=int, default="")


def for_budget(config: Config, factor: float) -> Config:
    """`factor` times the steps of every loop, in place of the budget."""
    settled = config.model_copy(update={"budget_minutes": 0.0, "fit_to_data": []})
    return _scaled(settled, factor, LOOPS)


def _scaled(config: Config, factor: float, loops: Collection[str]) -> Config:
    if factor == 1 or not loops:
        return config

    def steps(count: int) -> int:
        return count and max(1, round(count * factor))

    table = config.model_dump()
    table["gan"]["total_kimg"] = max(0.001, round(config.gan.total_kimg * factor, 3))
    for recipe in (table[loop]["recipe"] for loop in ("compare", "train", "distil")):
        recipe["steps"] = steps(recipe["steps"])
    for own in [*table["train"]["per_backbone"].values(), *table["train"]["variants"].values()]:
        if "steps" in own:
            own["steps"] = steps(int(own["steps"]))
    return Config.model_validate(config.model_dump() | {loop: table[loop] for loop in loops})
