"""The commands that use a finished model."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lesionforge.data.errors import UserError
from lesionforge.pipeline.commands.paths import as_path

_MODEL = "a run's folder, or an exported one"
_NEW_FOLDER = "a new or empty folder"


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    parser = add_command("predict", "give calibrated probabilities for new images")
    add = parser.add_argument
    add("model", type=as_path, metavar="RUN", help=_MODEL)
    add("images", nargs="+", metavar="IMAGE_OR_FOLDER")
    add("--csv", metavar="FILE", help="where to write; without it, the answers are printed")
    add("--table", metavar="FILE", help="a table with a row for each image")
    add("--by", metavar="COLUMN", help="one answer for each lesion or patient of the table")
    add("--format", choices=["isic"], help="the submission file of an ISIC challenge")
    add("--gradcam", metavar="FOLDER", help="also picture where the model looked")
    _add_device(parser)
    parser.set_defaults(command=_predict)

    parser = add_command("evaluate", "report on an outside labelled set")
    _add_labelled_data(parser, "labels or report")
    parser.set_defaults(command=_evaluate)

    parser = add_command("adapt", "fit a model to your own clinic's labels")
    _add_labelled_data(parser, "labels, or malignant or sensitivity")
    parser.set_defaults(command=_adapt)

    parser = add_command("serve", "keep a model loaded, behind a page on which to try photos")
    add = parser.add_argument
    add("model", type=as_path, metavar="MODEL", help=_MODEL)
    add("--port", type=int, default=8000, metavar="N", help="8000 by default; 0 takes a free one")
    add("--host", default="127.0.0.1", help="where to listen; by default, this machine alone")
    add("--name", action="append", default=[], help="a further host name to answer to; repeatable")
    _add_device(parser)
    parser.set_defaults(command=_serve)

    parser = add_command("export", "write a folder that predicts without the run")
    add, add_kind = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("model", type=as_path, metavar="RUN", help=_MODEL)
    add("folder", metavar="FOLDER", help=_NEW_FOLDER)
    add_kind("--onnx", action="store_true", help="add the whole ensemble as one ONNX model")
    add_kind("--images", action="store_true", help="write a balanced training set instead")
    add_kind("--paper", action="store_true", help="write tables, figures and methods instead")
    add("--arm", help="with --images, such as bank+gan; by default, the chosen arm")
    add("--fold", type=int, help="with --images; by default, the first")
    parser.set_defaults(command=_export)


def _add_labelled_data(parser: ArgumentParser, settings: str) -> None:
    add = parser.add_argument
    add("model", type=as_path, metavar="MODEL", help=_MODEL)
    add("--data", required=True, metavar="PATH", help="a folder or archive")
    add("--labels", metavar="FILE", help="the label table, if not among the data")
    add("--out", required=True, metavar="FOLDER", help=_NEW_FOLDER)
    several: dict[str, Any] = {"action": "append", "default": []}
    add("--map", metavar="LABEL=CLASS,...", help="what a label means", **several)
    add("--set", metavar="KEY=VALUE", help=f"a setting of {settings}", **several)
    _add_device(parser)


def _add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")


def _predict(options: Namespace) -> None:
    from lesionforge.ensemble.flags import REFUSALS
    from lesionforge.pipeline.commands.load import load_model
    from lesionforge.pipeline.commands.predict import predict
    from lesionforge.pipeline.models.wording import in_words

    model = load_model(options.model, options.device)
    table, problems = predict(
        model,
        options.images,
        options.csv,
        options.gradcam,
        options.table,
        options.by,
        options.format,
    )
    for path, problem in problems.items():
        print(f"Left out {path}: {problem}", file=sys.stderr)
    if not options.csv:
        print(
            table.to_csv(index=False) if options.format else in_words(table, model.decider), end=""
        )
        return
    what = (
        f"answers, one for each {options.by},"
        if options.by
        else f"of {len(table) + len(problems):,} files"
    )
    print(f"Wrote {len(table):,} {what} to {options.csv}.")
    for flag, count in (
        table["flag"].value_counts().drop("", errors="ignore").items() if "flag" in table else ()
    ):
        print(f"{'Refused' if flag in REFUSALS else 'Flagged'}, {flag}: {count:,}.")


def _evaluate(options: Namespace) -> None:
    from lesionforge.pipeline.commands.evaluate import evaluate
    from lesionforge.pipeline.commands.load import load_model

    label_map = dict(map(_meaning, options.map))
    model = load_model(options.model, options.device)
    page = evaluate(model, options.data, options.out, options.labels, label_map, options.set)
    print(*page.notes, *page.prose(), f"Report: {Path(options.out, 'report.html')}", sep="\n")


def _adapt(options: Namespace) -> None:
    from lesionforge.pipeline.commands.adapt import adapt
    from lesionforge.pipeline.commands.load import load_model

    label_map = dict(map(_meaning, options.map))
    model = load_model(options.model, options.device)
    lines = adapt(model, options.data, options.out, options.labels, label_map, options.set)
    print(*lines, f"Report: {Path(options.out, 'report.html')}", sep="\n")


def _serve(options: Namespace) -> None:
    from lesionforge.pipeline.commands.load import load_model
    from lesionforge.pipeline.commands.serve import serve

    with suppress(KeyboardInterrupt):  # the way to stop it
        serve(load_model(options.model, options.device), options.host, options.port, options.name)


def _export(options: Namespace) -> None:
    if options.images:
        from lesionforge.pipeline.commands.export_images import export_images

        print(export_images(options.model, options.folder, options.arm, options.fold))
    elif options.arm or options.fold:
        raise UserError("--arm and --fold go with --images.")
    elif options.paper:
        from lesionforge.pipeline.commands.export_paper import export_paper

        print(export_paper(options.model, options.folder))
    else:
        from lesionforge.pipeline.commands.export_model import export_model
        from lesionforge.pipeline.runs.finding import find_model

        print(export_model(find_model(options.model), options.folder, options.onnx))


def _meaning(text: str) -> tuple[str, list[str]]:
    label, equals, classes = text.rpartition("=")
    if not equals:
        raise UserError(f"--map takes LABEL=CLASS, such as Cancer=mel,bcc, and not '{text}'.")
    return label, [name for name in classes.split(",") if name.strip()]
