"""The commands that do more with what a run has made, and leave the run as it is."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

_RUN = "the run's folder"
_NEW_FOLDER = "a new or empty folder"


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    parser = add_command("distil", "train one small network in place of the ensemble")
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("folder", metavar="FOLDER", help=f"{_NEW_FOLDER}, for the export")
    _add_work_options(parser, "distil")
    parser.set_defaults(command=_distil)


def _add_work_options(parser: ArgumentParser, tables: str) -> None:
    about = f"a setting of {tables}, for this command only; repeatable"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the tasks on this Dask cluster")


def _distil(options: Namespace) -> None:
    from lesionforge.pipeline.commands.distil import distil

    print(distil(options.run, options.folder, options.set, options.scheduler))
