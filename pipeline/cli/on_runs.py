"""The commands that start, inspect and tidy a run."""

import argparse
from pathlib import Path

from pipeline.cli.arguments import data_source, existing_file, parser_for
from pipeline.stage_names import STAGES

_COMMANDS = """other commands (each has its own --help):
  status RUN                      what is done, what is stale and why
  review RUN [--apply FILE]       where the review page is; record the decisions made on it
  predict RUN IMAGES --csv FILE   the final model's probabilities for image files or folders
  evaluate RUN --data D --out F   its report on an outside labelled set
  export RUN FOLDER [--onnx]      a folder that predicts without the run
  export RUN FOLDER --images      an arm's balanced training set as class folders
  clean RUN                       free the cached results of earlier settings

Without --data or --out, the demo runs on drawn images.
lesionforge is a research tool, not a medical device."""


def run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "lesionforge",
        description="Balance skin-lesion images, train an ensemble, report what each stage did.",
        epilog=_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "--data",
        type=data_source,
        metavar="PATH",
        help="a folder or archive; `ham10000` downloads it",
    )
    add(
        "--labels",
        type=existing_file,
        metavar="FILE",
        help="the label table, if not among the data",
    )
    add("--split-file", type=existing_file, metavar="FILE", help="a table of image_id,split")
    add("--out", type=Path, metavar="RUN", help="the run's folder; its saved settings still apply")
    add(
        "--preset", metavar="NAME", help="demo, cpu, full or a paper's; by default, what suits here"
    )
    add(
        "--config",
        type=existing_file,
        metavar="FILE.toml",
        help="settings, such as a run's config.toml",
    )
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; repeatable")
    add("--scheduler", metavar="ADDRESS", help="run the tasks on this Dask cluster")
    add_stage = parser.add_mutually_exclusive_group().add_argument
    add_stage("--until", choices=STAGES, metavar="STAGE", help=f"stop after: {', '.join(STAGES)}")
    add_stage("--only", choices=STAGES, metavar="STAGE", help="rerun one stage from the cache")
    add("--dry-run", action="store_true", help="show what would run, and why")
    options = parser.parse_args(arguments)

    from pipeline.run import Run
    from pipeline.workers.choice import open_workers

    paths = {"data": options.data, "labels_file": options.labels, "split_file": options.split_file}
    given = {key: str(path) for key, path in paths.items() if path}
    with open_workers(options.scheduler) as workers:
        settings = options.preset, options.config, options.set, given
        started = Run.configure(options.out, *settings, workers.defaults)
        if options.dry_run:
            print(*started.status(options.until, options.only), sep="\n")
        else:
            started.execute(workers, options.until, options.only)


def status(arguments: list[str]) -> None:
    options = parser_for("status", "Show what is done, what is stale and why.").parse_args(
        arguments
    )

    from pipeline.run import Run

    print(*Run.open(options.run).status(), sep="\n")


def review(arguments: list[str]) -> None:
    parser = parser_for("review", "Find the review page, or record the decisions made on it.")
    parser.add_argument(
        "--apply", type=existing_file, metavar="DECISIONS.csv", help="saved from the page"
    )
    options = parser.parse_args(arguments)

    from pipeline.review.command import review
    from pipeline.run import Run

    review(Run.open(options.run), options.apply)


def clean(arguments: list[str]) -> None:
    parser = parser_for("clean", "Free cached results that the run's settings no longer use.")
    parser.add_argument("--dry-run", action="store_true", help="only say how much")
    options = parser.parse_args(arguments)

    from pipeline.clean import clean
    from pipeline.run import Run

    print(clean(Run.open(options.run), options.dry_run))
