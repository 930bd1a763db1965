"""Opening the model that `predict` and `evaluate` use."""

from lesionforge.data.errors import UserError
from lesionforge.nets.settings import DEVICES
from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.runs.finding import find_model


def load_model(path: AnyPath, device: str = "auto") -> Model:
    """`path` is a run or an export."""
    if device not in DEVICES:
        raise UserError(f"There is no device '{device}'. Choose one of {', '.join(DEVICES)}.")
    return Model(find_model(as_path(path)), device=device)
