"""The command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from data.errors import UserError
from pipeline.stage_names import STAGES

_COMMANDS = """other commands (each has its own --help):
  status RUN                  what is done, what is stale and why
  review RUN [--apply FILE]   where the review page is; record the decisions made on it
  clean RUN                   free the cached results of earlier settings
  predict RUN IMAGES --csv F  the final model's probabilities for image files or folders
  export RUN FOLDER --images  an arm's balanced training set as class folders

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
    add("--preset", metavar="NAME", help="demo, cpu or full; by default, what suits this machine")
    add("--config", type=_file, metavar="FILE.toml", help="settings, such as a run's config.toml")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; repeatable")
    add_stage = parser.add_mutually_exclusive_group().add_argument
    add_stage("--until", choices=STAGES, metavar="STAGE", help=f"stop after: {', '.join(STAGES)}")
    add_stage("--only", choices=STAGES, metavar="STAGE", help="rerun one stage from the cache")
    add("--dry-run", action="store_true", help="show what would run, and why")
    options = parser.parse_args(arguments)

    from pipeline.run import Run

    paths = {"data": options.data, "labels_file": options.labels, "split_file": options.split_file}
    given = {key: str(path) for key, path in paths.items() if path}
    run = Run.configure(options.out, options.preset, options.config, options.set, given)
    if options.dry_run:
        print(*run.status(options.until, options.only), sep="\n")
    else:
        run.execute(options.until, options.only)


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
    parser = _parser("predict", "Give the final model's calibrated probabilities for new images.")
    parser.add_argument("images", type=_existing, nargs="+", metavar="IMAGE_OR_FOLDER")
    parser.add_argument("--csv", type=Path, required=True, metavar="FILE", help="where to write")
    options = parser.parse_args(arguments)

    from pipeline.predict import predict_files
    from pipeline.run import Run

    print(predict_files(Run.open(options.run), options.images, options.csv))


def _export(arguments: list[str]) -> None:
    from data.settings import ARMS

    parser = _parser("export", "Write an arm's balanced training set as class folders.")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--images", action="store_true", required=True, help="export the images")
    parser.add_argument("--arm", choices=ARMS, help="by default, the arm that compare chose")
    options = parser.parse_args(arguments)

    from pipeline.export_images import export_images
    from pipeline.run import Run

    print(export_images(Run.open(options.run), options.folder, options.arm))


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"lesionforge {command}", description=description)
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    return parser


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
