"""The commands that start, inspect and tidy a run."""

from argparse import ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Callable

from lesionforge.data.errors import UserError
from lesionforge.pipeline.settings.stage_names import STAGES

_RUN = "the run's folder"


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    parser = add_command("run", "start or continue a run")
    add_run_options(parser)
    parser.set_defaults(command=_run)

    parser = add_command("status", "show what is done, what is stale and why")
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.set_defaults(command=_status)

    parser = add_command("review", "find the review page, or record the decisions made on it")
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("--apply", metavar="DECISIONS.csv", help="saved from the page")
    parser.set_defaults(command=_review)

    parser = add_command("clean", "free cached results that the run's settings no longer use")
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("--dry-run", action="store_true", help="only say how much")
    parser.set_defaults(command=_clean)


def add_run_options(parser: _ActionsContainer) -> None:
    add = parser.add_argument
    add("--data", metavar="PATH", help="a folder or archive; `ham10000` downloads it")
    add("--labels", metavar="FILE", help="the label table, if not among the data")
    add("--split-file", metavar="FILE", help="a table of image_id,split")
    about_outside = "a labelled set from elsewhere, on which every step is scored; repeatable"
    add("--outside", action="append", default=[], metavar="NAME=PATH", help=about_outside)
    about_synthetic = "class folders of images generated elsewhere, as one more arm; repeatable"
    add("--synthetic", action="append", default=[], metavar="NAME=FOLDER", help=about_synthetic)
    add("--start-from", metavar="MODEL", help="train on from the members of a run or an export")
    add("--out", metavar="RUN", help=f"{_RUN}; its saved settings still apply")
    add("--preset", metavar="NAME", help="demo, cpu, full or a paper's; by default, what suits")
    add("--config", metavar="FILE.toml", help="settings, such as a run's config.toml")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; repeatable")
    add("--scheduler", metavar="ADDRESS", help="run the tasks on this Dask cluster")
    add_stage = parser.add_mutually_exclusive_group().add_argument
    add_stage("--until", choices=STAGES, metavar="STAGE", help=f"stop after: {', '.join(STAGES)}")
    add_stage("--only", choices=STAGES, metavar="STAGE", help="rerun one stage from the cache")
    add("--dry-run", action="store_true", help="show what would run, why, and for how long")


def _run(options: Namespace) -> None:
    from lesionforge.pipeline.commands.run import run

    run(
        options.out,
        options.data,
        options.labels,
        options.split_file,
        options.preset,
        options.config,
        options.set,
        options.until,
        options.only,
        options.scheduler,
        options.dry_run,
        _named_paths("--outside", options.outside),
        _named_paths("--synthetic", options.synthetic),
        options.start_from,
    )


def _named_paths(option: str, texts: list[str]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for text in texts:
        name, equals, path = text.partition("=")
        if not equals or name in paths:
            raise UserError(f"{option} takes NAME=PATH, with a new name each time, not '{text}'.")
        paths[name] = path
    return paths


def _status(options: Namespace) -> None:
    from lesionforge.pipeline.commands.status import status

    print(status(options.run))


def _review(options: Namespace) -> None:
    from lesionforge.pipeline.commands.review import review

    review(options.run, options.apply)


def _clean(options: Namespace) -> None:
    from lesionforge.pipeline.commands.clean import clean

    print(clean(options.run, options.dry_run))
