"""`lesionforge status`: what is done, what is stale and why."""

from lesionforge.pipeline.commands.paths import AnyPath, as_path
from lesionforge.pipeline.runs.run import Run


def status(folder: AnyPath) -> str:
    return "\n".join(Run.open(as_path(folder)).status())
