"""What an imported Python function means: its source, and the user's own code and data that it reaches."""

from __future__ import annotations

import ast
import dis
import inspect
import sys
import textwrap
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from alisp_py.environments.python_files import LIBRARIES

IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, range)


def source_text(function: Callable[..., Any]) -> str:
    """Its parameters and body, whatever their layout and comments."""
    tree = _parsed(function).body
    if not (tree and isinstance(tree[0], ast.FunctionDef)):
        return ""
    body = tree[0].body if ast.get_docstring(tree[0]) is None else tree[0].body[1:]
    return "; ".join(map(ast.unparse, [tree[0].args, *body]))


def helpers_of(function: Callable[..., Any]) -> dict[str, str]:
    """A checksum of each function, class and global that it uses, directly or not, by name. Libraries are left out."""
    checksums: dict[str, int] = {}
    pending, seen = [_Use("itself", function)], {}
    for use in pending:
        if (use.name, id(use.value)) not in seen:
            seen[use.name, id(use.value)] = use  # kept, so that its id is not used again
            checksums[use.name] = zlib.crc32(use.text().encode(errors="replace"), checksums.get(use.name, 0))
            pending += use.uses()
    return {name: f"{checksum:08x}" for name, checksum in checksums.items()}


class _Use:
    """A value under a name. `scope` is the module's namespace, if the name is a global."""

    def __init__(self, name: str, value: Any, scope: dict[str, Any] | None = None) -> None:
        self.name, self.scope = name, scope
        self.value = inspect.unwrap(value) if callable(value) else value

    def text(self) -> str:
        value = self.value
        if _is_immutable(value):
            return repr(value)
        if isinstance(value, FunctionType) and _is_users(value):
            lambdas = [node for node in ast.walk(_parsed(value)) if isinstance(node, ast.Lambda)]
            return "".join(map(ast.unparse, lambdas)) if value.__name__ == "<lambda>" else source_text(value)
        if callable(value) and hasattr(value, "__name__"):
            return value.__name__
        # Data that can change may be a cache, so it is known by the statements that set it up.
        return "; ".join(map(ast.unparse, self._statements()))

    def uses(self) -> Iterator[_Use]:
        value = self.value
        if isinstance(value, FunctionType) and _is_users(value):
            yield from _uses_of_function(value)
        elif isinstance(value, type) and _is_users(value):
            for name, member in vars(value).items():
                if callable(member) or not name.startswith("__"):
                    yield _Use(f"{value.__name__}.{name}", member)
            yield from (_Use(base.__name__, base) for base in value.__bases__)
        elif isinstance(value, partial):
            yield from (_Use(self.name, each) for each in (value.func, *value.args, *value.keywords.values()))
        elif isinstance(value, property | staticmethod | classmethod) or inspect.ismethod(value):
            parts = (getattr(value, part, None) for part in ("fget", "__func__", "__self__"))
            yield from (_Use(self.name, part) for part in parts)
        elif not (_is_immutable(value) or (callable(value) and hasattr(value, "__name__"))):
            yield _Use(type(value).__name__, type(value))
            names = [node.id for each in self._statements() for node in ast.walk(each) if isinstance(node, ast.Name)]
            yield from _globals(names, self.scope or {})

    def _statements(self) -> list[ast.stmt]:
        """Those at the top of its module that assign it, assign into it, or call one of its methods."""
        module = self.scope and sys.modules.get(self.scope.get("__name__", ""))
        definitions = ast.FunctionDef | ast.ClassDef
        body = _parsed(module).body if module else []
        return [each for each in body if not isinstance(each, definitions) and _sets(each, self.name)]


def _sets(statement: ast.stmt, name: str) -> bool:
    for node in ast.walk(statement):
        match node:
            case (
                ast.Name(used, ast.Store())
                | ast.Subscript(ast.Name(used) | ast.Subscript(ast.Name(used)), ctx=ast.Store())
                | ast.Attribute(ast.Name(used), ctx=ast.Store())
                | ast.Expr(ast.Call(ast.Attribute(ast.Name(used))))
            ) if used == name:
                return True
    return False


def _uses_of_function(function: FunctionType) -> Iterator[_Use]:
    instructions = [each for code in _codes(function.__code__) for each in dis.Bytecode(code)]
    rebound = {each.argval for each in instructions if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    read = [each.argval for each in instructions if each.opname == "LOAD_GLOBAL" and each.argval not in rebound]
    attributes = [each.argval for each in instructions if each.opname in ("LOAD_ATTR", "LOAD_METHOD")]
    uses = list(_globals(read, function.__globals__))
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is empty
            if name not in rebound:
                uses.append(_Use(name, cell.cell_contents))
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    uses += [_Use(f"a default of {function.__name__}", each) for each in defaults]
    modules: set[ModuleType] = set()
    for use in uses:
        if not isinstance(use.value, ModuleType):
            yield use
        elif use.value not in modules and (_is_users(use.value) or _is_namespace_package(use.value)):
            modules.add(use.value)
            uses += _globals(attributes, vars(use.value))


def _globals(names: list[str], scope: dict[str, Any]) -> Iterator[_Use]:
    return (_Use(name, scope[name], _home(name, scope)) for name in dict.fromkeys(names) if name in scope)


def _home(name: str, scope: dict[str, Any]) -> dict[str, Any]:
    """The namespace that a global comes from, through `from ... import`."""
    module = sys.modules.get(scope.get("__name__", ""))
    for node in ast.walk(_parsed(module)):
        if isinstance(node, ast.ImportFrom) and any(alias.name in (name, "*") for alias in node.names):
            origin = sys.modules.get(node.module or "")
            if origin and _is_users(origin) and vars(origin).get(name) is scope[name]:
                return vars(origin)
    return scope


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _is_immutable(value: Any) -> bool:
    return all(map(_is_immutable, value)) if type(value) is tuple else type(value) in IMMUTABLE


def _is_users(thing: Any) -> bool:
    with suppress(TypeError, OSError):
        return not inspect.getfile(thing).startswith(LIBRARIES)
    return getattr(thing, "__module__", None) == "__main__"


def _is_namespace_package(module: ModuleType) -> bool:
    return "__path__" in vars(module) and not vars(module).get("__file__")


def _parsed(thing: Any) -> ast.Module:
    """Empty for what was typed at a prompt, or written in C."""
    try:
        return _parse(inspect.getsource(thing))
    except (OSError, TypeError, SyntaxError):
        return ast.Module([], [])


@lru_cache(64)
def _parse(source: str) -> ast.Module:
    return ast.parse(textwrap.dedent(source))
