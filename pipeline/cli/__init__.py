"""The command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from lesionforge import __version__
from lesionforge.data.errors import UserError
from lesionforge.pipeline.cli import on_models, on_runs, on_studies
from lesionforge.pipeline.engine.startup import collect_garbage_seldom, run_as_process

_ABOUT = "Balance skin-lesion images, train an ensemble, and report what each stage did."
_EPILOG = """Without a command, `run` is meant; without --data or --out, it runs the demo on drawn
images. Each command has its own --help. lesionforge is a research tool, not a medical device."""


def program() -> NoReturn:
    run_as_process(main)


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(_with_command(list(sys.argv[1:] if argv is None else argv)))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a class name must not crash a plain terminal
    collect_garbage_seldom()
    try:
        options.command(options)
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("lesionforge", description=_ABOUT, epilog=_EPILOG)
    parser.add_argument("--version", action="version", version=f"lesionforge {__version__}")
    on_runs.add_run_options(parser.add_argument_group("options of run"))  # for --help to show
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, about: str) -> argparse.ArgumentParser:
        sentence = f"{about[0].upper()}{about[1:]}."
        prog = f"lesionforge {name}"
        return commands.add_parser(name, prog=prog, help=about, description=sentence)

    on_runs.add_commands(add_command)
    on_models.add_commands(add_command)
    on_studies.add_commands(add_command)
    return parser


def _with_command(arguments: list[str]) -> list[str]:
    if arguments and (arguments[0] in ("-h", "--help", "--version") or arguments[0][:1] != "-"):
        return arguments
    return ["run", *arguments]
