"""The bank: a fixed pool of transformed training images."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lesionforge.pipeline.engine.tasks import Operation
from lesionforge.pipeline.plan.fold_plan import CLASS_MIX
from lesionforge.pipeline.plan.supply import Fold, Supply
from lesionforge.pipeline.settings.config import Config

if TYPE_CHECKING:
    from lesionforge.data.pixels.images import Pixels
    from lesionforge.data.pixels.selection import Selection

FILL_BANK = Operation(
    "stages.bank:fill_bank", stage="bank", version=1, outputs=("images.npy", "bank.json")
)


def supply(fold: Fold, name: str) -> Supply:
    balance = fold.config.balance.model_dump(include={*CLASS_MIX, "bank_share", "rare_only"})
    settings = {"bank": fold.config.bank, "balance": balance}
    task = fold.task(name, FILL_BANK, fold.real_training, settings)
    return Supply(task["images.npy"], task["bank.json"])


def look_settings(config: Config) -> dict[str, Any]:
    return {"bank": config.bank}


def imitate(real: Selection, settings: Mapping[str, Any]) -> Pixels:
    from lesionforge.data.balancing.bank import transform

    return transform(real, settings["bank"])
