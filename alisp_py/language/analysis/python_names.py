"""What a Python file seems to offer a program. The file is parsed, and never run."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from inspect import Parameter, Signature
from pathlib import Path
from typing import NamedTuple

from alisp_py.diagnostics import ALispError, Source, Span
from alisp_py.language.python_functions import lisp_name
from alisp_py.syntax.reader import read_source

_ANY_ARGUMENTS = Signature([Parameter("arguments", Parameter.VAR_POSITIONAL)])


class PythonFunction(NamedTuple):
    span: Span  # of its name
    signature: Signature
    documentation: str


def functions_in(source: Source) -> dict[str, PythonFunction]:
    """The functions that `import` may find, by their Python names. Any name that the file assigns may be one."""
    found: dict[str, PythonFunction] = {}
    listed = None
    for node in _statements(_parse(source.name, source.text)):
        if isinstance(node, ast.FunctionDef):
            signature = _ANY_ARGUMENTS if node.decorator_list else _signature(node.args)
            documentation = ast.get_docstring(node) or ""
            found[node.name] = PythonFunction(_span(source, node, node.name), signature, documentation)
        for target in node.targets if isinstance(node, ast.Assign) else ():
            if isinstance(target, ast.Name) and target.id == "__all__":
                listed = {name: _span(source, node, name) for name in _strings(node)}
            elif isinstance(target, ast.Name) and isinstance(getattr(node, "value", None), ast.Lambda | ast.Call):
                found[target.id] = PythonFunction(_span(source, node, target.id), _ANY_ARGUMENTS, "")
    if listed is None:
        return {name: each for name, each in found.items() if not name.startswith("_")}
    return {name: found.get(name) or PythonFunction(span, _ANY_ARGUMENTS, "") for name, span in listed.items()}


class KeyNames(NamedTuple):
    """The names that the keys of a Dict observation may have. With `is_complete`, no other name can be one."""

    names: frozenset[str]
    is_complete: bool


def observation_keys(environment: str, folder: Path) -> KeyNames | None:
    """A key is among the strings and the keyword arguments in the environment's file. None if that is out of sight."""
    file = environment.rpartition(":")[0]
    if file.lower().endswith(".py"):
        with suppress(ALispError):
            return KeyNames(_words(read_source(folder / file).text), False)
        return None

    import gymnasium

    from alisp_py.environments import worlds

    entry_point = str(getattr(gymnasium.registry.get(environment), "entry_point", ""))
    if entry_point.startswith(worlds.__name__) and (module := find_spec(entry_point.partition(":")[0])):
        return KeyNames(_words(read_source(Path(module.origin or "")).text), True)
    return KeyNames(frozenset(), True) if entry_point.startswith("gymnasium.") else None


@lru_cache(32)
def _words(text: str) -> frozenset[str]:
    tree = _parse("", text)
    words = {*_strings(tree), *(node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg)}
    return frozenset(name for word in words for name in (word.lower(), lisp_name(word).name))


@lru_cache(32)
def _parse(name: str, text: str) -> ast.Module:
    try:
        return ast.parse(text, name)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ALispError(f"cannot load {name}: {type(error).__name__}: {error}") from error


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Those that run when the file is loaded, also under an `if` or a `try`."""
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _statements(child)


def _strings(tree: ast.AST) -> list[str]:
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _signature(arguments: ast.arguments) -> Signature:
    names = list(dict.fromkeys(each.arg for each in (*arguments.posonlyargs, *arguments.args)))
    required = len(names) - len(arguments.defaults)
    parameters = [
        Parameter(name, Parameter.POSITIONAL_ONLY, default=Parameter.empty if index < required else None)
        for index, name in enumerate(names)
    ]
    if arguments.vararg and arguments.vararg.arg not in names:
        parameters.append(Parameter(arguments.vararg.arg, Parameter.VAR_POSITIONAL))
    return Signature(parameters)


def _span(source: Source, statement: ast.AST, name: str) -> Span:
    start = source.line_starts[getattr(statement, "lineno", 1) - 1]
    found = re.compile(rf"\b{re.escape(name)}\b").search(source.text, start)
    return Span(source, *found.span()) if found else Span(source, start, start)
