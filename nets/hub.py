"""Backbones named `hf-hub:OWNER/NAME`, and how a stored model builds them without the hub."""

import json
import re
from functools import cache
from typing import Any

from lesionforge.data.errors import UserError

_HUB_NAME = re.compile(r"hf[-_]hub:(?P<repository>\S+)(?: \((?P<built>\w+)(?P<arguments>.*)\))?")
_LONGEST_SECONDS = 24 * 60 * 60


def limit_timeouts() -> None:
    """Some set the hub's timeouts to years, to mean never. Its HTTP client overflows on those."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_SECONDS)


def is_hub_name(name: str) -> bool:
    return _HUB_NAME.fullmatch(name) is not None


def with_architecture(name: str) -> str:
    """`hf-hub:timm/resnet18.a1_in1k (resnet18)`: the brackets hold what only the hub knew."""
    match = _HUB_NAME.fullmatch(name)
    if not match or match["built"]:
        return name
    architecture, arguments = _ask_hub(match["repository"])
    return f"{name} ({architecture}{f' {json.dumps(arguments)}' if arguments else ''})"


def architecture_in(name: str) -> tuple[str, dict[str, Any]] | None:
    """timm's name and arguments, if `with_architecture` wrote them into `name`."""
    match = _HUB_NAME.fullmatch(name)
    if not match or not match["built"]:
        return None
    return match["built"], json.loads(match["arguments"] or "{}")


def reachable(name: str) -> str:
    """The name as timm takes it. Fails with advice if the hub has no such model."""
    return with_architecture(name).partition(" ")[0]


@cache
def _ask_hub(repository: str) -> tuple[str, dict[str, Any]]:
    from timm.models import load_model_config_from_hf  # settings import this module, but no torch

    limit_timeouts()
    try:
        _, architecture, arguments = load_model_config_from_hf(repository)
    except Exception as error:  # the hub has its own kinds, and a foreign config.json any
        raise UserError(
            f"Could not read a timm model's config.json from huggingface.co/{repository}: "
            f"{' '.join(str(error).split())[:200]}\nCheck the name and the connection."
        ) from error
    return architecture, arguments
