"""The command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data.errors import UserError
from pipeline.stage_names import STAGES

_MODEL = "a run's folder, or an exported one"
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


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    commands = {
        "run": _run,
        "status": _status,
        "review": _review,
        "clean": _clean,
        "predict": _predict,
        "evaluate": _evaluate,
        "export": _export,
    }
    name = arguments.pop(0) if arguments and arguments[0] in commands else "run"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a class name must not crash a plain terminal
    try:
        commands[name](arguments)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as with `| head`
        return 1
    except OSError as error:
        print(f"Error: {error}\nMend that and start again; finished work is kept.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. The same command resumes from here.", file=sys.stderr)
        return 130
    return 0


def _run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "lesionforge",
        description="Balance skin-lesion images, train an ensemble, report what each stage did.",
        epilog=_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--data", type=_data, metavar="PATH", help="a folder or archive; `ham10000` downloads it")
    add("--labels", type=_file, metavar="FILE", help="the label table, if not among the data")
    add("--split-file", type=_file, metavar="FILE", help="a table of image_id,split")
    add("--out", type=Path, metavar="RUN", help="the run's folder; its saved settings still apply")
    add(
        "--preset", metavar="NAME", help="demo, cpu, full or a paper's; by default, what suits here"
    )
    add("--config", type=_file, metavar="FILE.toml", help="settings, such as a run's config.toml")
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
        run = Run.configure(options.out, *settings, workers.defaults)
        if options.dry_run:
            print(*run.status(options.until, options.only), sep="\n")
        else:
            run.execute(workers, options.until, options.only)


def _status(arguments: list[str]) -> None:
    options = _parser("status", "Show what is done, what is stale and why.").parse_args(arguments)

    from pipeline.run import Run

    print(*Run.open(options.run).status(), sep="\n")


def _review(arguments: list[str]) -> None:
    parser = _parser("review", "Find the review page, or record the decisions made on it.")
    parser.add_argument("--apply", type=_file, metavar="DECISIONS.csv", help="saved from the page")
    options = parser.parse_args(arguments)

    from pipeline.review.command import review
    from pipeline.run import Run

    review(Run.open(options.run), options.apply)


def _clean(arguments: list[str]) -> None:
    parser = _parser("clean", "Free cached results that the run's settings no longer use.")
    parser.add_argument("--dry-run", action="store_true", help="only say how much")
    options = parser.parse_args(arguments)

    from pipeline.clean import clean
    from pipeline.run import Run

    print(clean(Run.open(options.run), options.dry_run))


def _predict(arguments: list[str]) -> None:
    parser = _parser("predict", "Give calibrated probabilities for new images.", _MODEL)
    add = parser.add_argument
    add("images", type=_existing, nargs="+", metavar="IMAGE_OR_FOLDER")
    add("--csv", type=Path, required=True, metavar="FILE", help="where to write")
    add("--gradcam", type=Path, metavar="FOLDER", help="also picture where the model looked")
    options = parser.parse_args(arguments)

    from data.tables import write_for_users
    from pipeline.model import Model
    from pipeline.predict import check_target, predict_files

    check_target(model := Model.open(options.run), options.csv)
    table, problems = predict_files(model, options.images, options.gradcam)
    write_for_users(table, options.csv)
    for path, problem in problems.items():
        print(f"Left out {path}: {problem}", file=sys.stderr)
    print(f"Wrote {len(table):,} of {len(table) + len(problems):,} files to {options.csv}.")
    for flag, count in table["flag"][table["flag"] != ""].value_counts().items():
        print(f"Flagged, {flag}: {count:,}.")


def _evaluate(arguments: list[str]) -> None:
    parser = _parser("evaluate", "Report on an outside labelled set.", _MODEL)
    add = parser.add_argument
    add("--data", type=_data, required=True, metavar="PATH", help="a folder or archive")
    add("--labels", type=_file, metavar="FILE", help="the label table, if not among the data")
    add("--out", type=Path, required=True, metavar="FOLDER", help="a new or empty folder")
    several: dict[str, Any] = {"action": "append", "default": []}
    add("--map", type=_meaning, metavar="LABEL=CLASS,...", help="what a label means", **several)
    add("--set", metavar="KEY=VALUE", help="a setting of labels or report", **several)
    options = parser.parse_args(arguments)

    from pipeline.evaluate import evaluate, evaluation_settings
    from pipeline.model import Model

    config = evaluation_settings(options.data, options.labels, options.set)
    page = evaluate(Model.open(options.run), config, options.out, dict(options.map))
    print(*page.notes, *page.prose(), f"Report: {options.out / 'report.html'}", sep="\n")


def _export(arguments: list[str]) -> None:
    from data.settings import ARMS

    parser = _parser("export", "Write a folder that predicts without the run.", _MODEL)
    add, add_kind = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    add_kind("--onnx", action="store_true", help="add the whole ensemble as one ONNX model")
    add_kind("--images", action="store_true", help="write a balanced training set instead")
    add("--arm", choices=ARMS, help="with --images; by default, the arm that compare chose")
    add("--fold", type=int, help="with --images; by default, the first")
    options = parser.parse_args(arguments)
    if options.images:
        from pipeline.export_images import export_images
        from pipeline.run import Run

        print(export_images(Run.open(options.run), options.folder, options.arm, options.fold))
    elif options.arm or options.fold:
        parser.error("--arm and --fold go with --images")
    else:
        from pipeline.export_model import export_model
        from pipeline.model import Model

        print(export_model(Model.open(options.run), options.folder, options.onnx))


def _parser(
    command: str, description: str, run: str = "the run's folder"
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"lesionforge {command}", description=description)
    parser.add_argument("run", type=Path, metavar="RUN", help=run)
    return parser


def _meaning(text: str) -> tuple[str, list[str]]:
    label, equals, classes = text.rpartition("=")
    if not equals:
        raise UserError(f"--map takes LABEL=CLASS, such as Cancer=mel,bcc, and not '{text}'.")
    return label, [name for name in classes.split(",") if name.strip()]


def _existing(text: str) -> Path:
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise UserError(f"'{text}' does not exist. Check the path.")
    return path


def _data(text: str) -> Path:
    from data.download import HAM10000

    return Path(text) if text == HAM10000 else _existing(text)


def _file(text: str) -> Path:
    if not (path := _existing(text)).is_file():
        raise UserError(f"'{text}' is a folder. Give the file itself.")
    return path
