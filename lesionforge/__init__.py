"""Train, judge and use skin-lesion classifiers whose classes are rare."""

from pathlib import Path

# A wheel has `data`, `gan` and the other packages inside this folder. A clone has them beside it.
if not Path(__file__).with_name("pipeline").is_dir():
    __path__.append(str(Path(__file__).parents[1]))
    if __spec__:  # import-linter reads a package that spans folders only if it says so
        __spec__.has_location = False

from lesionforge.data.errors import UserError
from lesionforge.interface import Model, adapt, load, run, serve
from lesionforge.studies import audit, compare, distil, export_paper, sample, sweep

__all__ = [
    "Model",
    "UserError",
    "adapt",
    "audit",
    "compare",
    "distil",
    "export_paper",
    "load",
    "run",
    "sample",
    "serve",
    "sweep",
]
__version__ = "0.2.0"
