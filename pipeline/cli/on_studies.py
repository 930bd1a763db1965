"""The commands that do more with what a run has made, and leave the run as it is."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

_RUN = "the run's folder"
_NEW_FOLDER = "a new or empty folder"


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    parser = add_command("distil", "train one small network in place of the ensemble")
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("folder", metavar="FOLDER", help=f"{_NEW_FOLDER}, for the export")
    _add_work_options(parser, "distil")
    parser.set_defaults(command=_distil)

    parser = add_command("sweep", "show from how few training images each source pays")
    add = parser.add_argument
    add("run", metavar="RUN", help=f"{_RUN}; it must be split")
    add("--per-class", required=True, type=_counts, metavar="N,N,...", help="images of a class")
    add("--out", required=True, metavar="FOLDER", help=_NEW_FOLDER)
    add("--class", dest="starved", metavar="NAME", help="cut down this class alone")
    add("--draws", type=int, default=5, metavar="N", help="random draws of each size (5)")
    add("--seeds", type=int, default=1, metavar="N", help="seeds of each arm in a draw (1)")
    add("--ensemble", action="store_true", help="train the ensemble's backbones, not compare's")
    _add_work_options(parser, "the sources or the training")
    parser.set_defaults(command=_sweep)

    parser = add_command("compare", "compare two runs on the test images that they share")
    parser.add_argument("first", metavar="RUN_A", help="the run to compare with")
    parser.add_argument("second", metavar="RUN_B", help="the run to judge")
    parser.add_argument("--out", required=True, metavar="FOLDER", help=_NEW_FOLDER)
    parser.set_defaults(command=_compare)

    parser = add_command("sample", "write generated images that passed the gate")
    add = parser.add_argument
    add("run", metavar="RUN", help=_RUN)
    add("folder", metavar="FOLDER", help=_NEW_FOLDER)
    add("--source", metavar="NAME", help="gan, or a name given to --synthetic")
    add("--class", dest="label", metavar="NAME", help="this class alone")
    add(
        "--count",
        type=int,
        metavar="N",
        help="images of each class; by default, all that were kept",
    )
    parser.set_defaults(command=_sample)

    parser = add_command("audit", "rank the labels that are most likely wrong")
    parser.add_argument("run", metavar="RUN", help=f"{_RUN}; it must be split")
    parser.set_defaults(command=_audit)


def _counts(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"give whole numbers, such as 10,25,50, not '{text}'") from None


def _add_work_options(parser: ArgumentParser, tables: str) -> None:
    about = f"a setting of {tables}, for this command only; repeatable"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the tasks on this Dask cluster")


def _distil(options: Namespace) -> None:
    from lesionforge.pipeline.commands.distil import distil

    print(distil(options.run, options.folder, options.set, options.scheduler))


def _sweep(options: Namespace) -> None:
    from lesionforge.pipeline.commands.sweep import sweep

    findings = sweep(
        options.run,
        options.per_class,
        options.out,
        options.starved,
        options.draws,
        options.seeds,
        options.ensemble,
        options.set,
        options.scheduler,
    )
    print(*findings, f"Report: {Path(options.out, 'report.html')}", sep="\n")


def _compare(options: Namespace) -> None:
    from lesionforge.pipeline.commands.compare import compare

    findings = compare(options.first, options.second, options.out)
    print(*findings, f"Report: {Path(options.out, 'report.html')}", sep="\n")


def _sample(options: Namespace) -> None:
    from lesionforge.pipeline.commands.sample import sample

    print(
        *sample(options.run, options.folder, options.source, options.label, options.count), sep="\n"
    )


def _audit(options: Namespace) -> None:
    from lesionforge.pipeline.commands.audit import audit

    print(*audit(options.run), sep="\n")
