"""Records the code of each operation's version: `python -m tests.pipeline.plan.versions`.

An operation whose code has changed needs a higher version, or to be named as an argument,
which confirms that its results are the same.
"""

import importlib
import json
import sys
from pathlib import Path

from lesionforge.pipeline.engine.tasks import Operation
from tests.pipeline.plan.reach import Code
from tests.support import ROOT

RECORD = Path(__file__).with_name("versions.json")


def operations():
    modules = [
        importlib.import_module(f"lesionforge.pipeline.{folder}.{path.stem}")
        for folder in ("plan", "sources")
        for path in (ROOT / "pipeline" / folder).glob("[!_]*.py")
    ]
    values = [value for module in modules for value in vars(module).values()]
    return {value.function: value for value in values if isinstance(value, Operation)}


def current(root=ROOT):
    code = Code(root)
    return {
        name: {"version": operation.version, "code": code.digest(*f"pipeline.{name}".split(":"))}
        for name, operation in sorted(operations().items())
    }


def changed_under_one_version(recorded, now):
    return [
        name
        for name, before in recorded.items()
        if name in now and now[name] != before and now[name]["version"] <= before["version"]
    ]


if __name__ == "__main__":
    now = current()
    changed = changed_under_one_version(json.loads(RECORD.read_text()), now)
    if unconfirmed := [name for name in changed if name not in sys.argv[1:]]:
        sys.exit(
            "The code of these has changed. Raise the version of each whose result may differ, "
            f"and give the others as arguments:\n{' '.join(unconfirmed)}"
        )
    RECORD.write_text(json.dumps(now, indent=1) + "\n")
