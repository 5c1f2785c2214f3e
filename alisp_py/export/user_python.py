"""The user's own Python, cut down to the statements that the program's functions need."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Callable, Iterator
from copy import copy
from pathlib import Path
from symtable import SymbolTable, symtable
from typing import Any

from alisp_py.breadth_first import breadth_first
from alisp_py.diagnostics import ALispError
from alisp_py.export.definitions import bound_in

EVERYTHING = "*"
_FILE_NAMES = ("open", "__file__", "read_text", "read_bytes")


class UserPython:
    """A file is known by its stem, as those beside it import it. `wanted` has the names that each must define."""

    def __init__(self) -> None:
        self.wanted: dict[Path, set[str]] = {}
        self.libraries = set(sys.stdlib_module_names)

    def add(self, function: Callable[..., Any]) -> tuple[str, str]:
        """The module and the name by which the exported file finds a function."""
        scope = getattr(inspect.unwrap(function), "__globals__", {})
        name = next((name for name, value in scope.items() if value is function), None)
        path = Path(scope.get("__file__") or "")
        if name is None or not path.is_file():
            raise ALispError(
                f"cannot export the Python function `{getattr(function, '__name__', function)}`: "
                "its source is not at the top level of a file",
                hints=["define it with `def` in a file, and `import` that"],
            )
        self._want(path.resolve(), {name})
        return path.resolve().stem, name

    def sources(self) -> dict[str, str]:
        while True:
            before = {path: set(names) for path, names in self.wanted.items()}
            texts = {path: self._needed_text(path, names) for path, names in before.items()}
            if before == self.wanted:
                return {path.stem: text for path, text in texts.items()}

    def _want(self, path: Path, names: set[str]) -> None:
        for other in self.wanted:
            if other.stem == path.stem and other != path:
                raise ALispError(
                    f"cannot export both {other} and {path}: they have the same name", hints=["rename one"]
                )
        self.wanted.setdefault(path, set()).update(names)

    def _needed_text(self, path: Path, names: set[str]) -> str:
        statements = [each for each in ast.parse(path.read_bytes()).body if not _runs_as_script(each)]
        needed = _needed(statements, names)
        for node in (node for statement in needed for node in ast.walk(statement)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._follow(node, path, needed)
            elif (name := getattr(node, "id", None) or getattr(node, "attr", None)) in _FILE_NAMES:
                raise ALispError(
                    f"cannot export {path.name}: line {getattr(node, 'lineno', 1)} uses `{name}`, "
                    "and other files do not go with the agent",
                    hints=["write the data into the Python file"],
                )
        return ast.unparse(ast.Module(needed, []))

    def _follow(self, node: ast.Import | ast.ImportFrom, path: Path, needed: list[ast.stmt]) -> None:
        """An import is of a file beside this one, which is copied too, or else of a library that must be at hand."""
        for alias in node.names:
            module = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
            if module.partition(".")[0] in self.libraries:
                continue
            if "." in module or not (file := path.with_name(f"{module}.py")).is_file():
                raise ALispError(
                    f"cannot export {path.name}: what the program calls there needs `{module}`, imported on line "
                    f"{node.lineno}, and an exported agent has only the standard library",
                    hints=["write those functions without it, or in Lisp"],
                )
            self._want(file, {alias.name} if isinstance(node, ast.ImportFrom) else _members(alias, needed))


def _needed(statements: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """The statements that bind a needed name, or that may change needed data, directly or through a function."""
    if EVERYTHING in names:
        return statements
    statements = [each for statement in statements for each in _one_import_each(statement)]
    functions = {each.name: _mentioned(each) for each in statements if isinstance(each, ast.FunctionDef)}
    code = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    data = {name for each in statements if not isinstance(each, code) for name in bound_in([each])}

    def touched(statement: ast.stmt) -> set[str]:
        through_calls = breadth_first(_mentioned(statement), lambda name: functions.get(name, ()))
        return data.intersection(through_calls)

    def is_needed(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            return True
        bound = set(bound_in([statement]))
        if bound & {*names, EVERYTHING}:
            return True
        only_binds = isinstance(statement, code) or (isinstance(statement, ast.Assign | ast.AnnAssign) and bound)
        return not only_binds and bool(touched(statement) & names)

    names = set(names)
    while more := {name for each in statements if is_needed(each) for name in _mentioned(each)} - names:
        names |= more
    return [*filter(is_needed, statements)]


def _one_import_each(statement: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        for alias in statement.names:
            single = copy(statement)
            single.names = [alias]
            yield single
    else:
        yield statement


def _mentioned(statement: ast.stmt) -> set[str]:
    """The globals that a statement names, without the parameters and locals of its functions."""
    scopes = breadth_first([symtable(ast.unparse(statement), "", "exec")], SymbolTable.get_children)
    return {each.get_name() for scope in scopes for each in scope.get_symbols() if each.is_global()}


def _members(alias: ast.alias, statements: list[ast.stmt]) -> set[str]:
    """What is read of a module that is imported whole."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == (alias.asname or alias.name)]
    members = [node.attr for node in nodes if isinstance(node, ast.Attribute) and node.value in uses]
    return set(members) if len(members) == len(uses) else {EVERYTHING}


def _runs_as_script(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) in ("__name__ == '__main__'", "TYPE_CHECKING")
