"""The command line. Each command imports what it needs, so that `--help` is instant."""

import io
import sys
from collections.abc import Sequence

from data.errors import UserError
from pipeline.cli import on_models, on_runs
from pipeline.startup import collect_garbage_seldom


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    commands = {
        "run": on_runs.run,
        "status": on_runs.status,
        "review": on_runs.review,
        "clean": on_runs.clean,
        "predict": on_models.predict,
        "evaluate": on_models.evaluate,
        "export": on_models.export,
    }
    name = arguments.pop(0) if arguments and arguments[0] in commands else "run"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a class name must not crash a plain terminal
    collect_garbage_seldom()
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
