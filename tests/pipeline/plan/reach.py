"""A digest of the code and the templates that a function can reach, read without running it."""

import ast
import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

_TOP = "lesionforge."
_FOUND_BY_NAME = {("pipeline.plan.supply", "module_of"): "pipeline/sources/*.py"}


@dataclass
class _Module:
    tree: ast.Module

    @cached_property
    def definitions(self):
        """Each top-level name's statements."""
        found = {}
        for statement in self.tree.body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                names = [statement.name]
            else:
                stored = [n for n in ast.walk(statement) if isinstance(n, ast.Name)]
                names = [name.id for name in stored if isinstance(name.ctx, ast.Store)]
            for name in names:
                found.setdefault(name, []).append(statement)
        return found

    @cached_property
    def imports(self):
        """Where each of the project's imported names comes from, also inside functions."""
        return {
            alias.asname or alias.name: (node.module.removeprefix(_TOP), alias.name)
            for node in ast.walk(self.tree)
            if isinstance(node, ast.ImportFrom) and node.module.startswith(_TOP)
            for alias in node.names
        }

    @cached_property
    def imported_for_effect(self):
        return set(self.imports) - _names_in([self.tree])


@dataclass
class Code:
    root: Path
    _modules: dict = field(default_factory=dict)

    def digest(self, module, function):
        """Comments, docstrings, layout and the file that a definition stands in do not count."""
        waiting, seen, statements = [(module, function)], set(), []
        while waiting:
            if (place := waiting.pop()) not in seen:
                seen.add(place)
                own, further = self._look_up(*place)
                statements += own
                waiting += further
        texts = sorted({_plain(statement) for statement in statements})
        texts += self._templates("\n".join(texts))
        return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12]

    def _look_up(self, module, name):
        """The statements that define `name`, and the places that they refer to."""
        if whole := self._module(f"{module}.{name}"):
            return [], [(f"{module}.{name}", own) for own in whole.definitions]
        source = self._module(module)
        if name in source.imports:
            return [], [source.imports[name]]
        if not (statements := source.definitions.get(name)):
            return [], []  # a local name, or a library's
        further = [(module, used) for used in _names_in(statements) | source.imported_for_effect]
        if pattern := _FOUND_BY_NAME.get((module, name)):
            further += [("pipeline.sources", path.stem) for path in self.root.glob(pattern)]
        return statements, further

    def _module(self, name):
        if name not in self._modules:
            path = self.root / f"{name.replace('.', '/')}.py"
            self._modules[name] = path.exists() and _Module(ast.parse(path.read_text("utf-8")))
        return self._modules[name]

    def _templates(self, code):
        """Those that the code names, and those that they name."""
        folder = self.root / "pipeline/pages"
        files = {path.name: path for path in folder.glob("*.*") if path.suffix != ".py"}
        waiting, texts = [code], {}
        while waiting:
            for name in set(re.findall(r"\w+\.\w+", waiting.pop())) & (set(files) - set(texts)):
                texts[name] = files[name].read_text("utf-8")
                waiting.append(texts[name])
        return sorted(texts.values())


def _names_in(statements):
    return {
        n.id for statement in statements for n in ast.walk(statement) if isinstance(n, ast.Name)
    }


def _plain(node):
    """Like `ast.dump`, but the same under each version of Python."""
    if isinstance(node, list):
        return f"[{', '.join(_plain(part) for part in node if not _is_idle(part))}]"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return f"{type(node).__name__}({', '.join(f'{n}={_plain(value)}' for n, value in fields)})"


def _is_idle(node):
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.ImportFrom)
