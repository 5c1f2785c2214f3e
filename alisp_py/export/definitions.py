"""Copying this package's own definitions into one file: those that are named, and of a class the methods that are."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cache, cached_property
from itertools import count
from types import CodeType, ModuleType
from typing import Any

from alisp_py.export import standalone
from alisp_py.language.library.primitives import PRIMITIVES

PACKAGE = "alisp_py."
STAND_INS = ("ALispError", "with_location", "visible", "suggest", "endless_idling")  # `standalone` has its own
BUILT_BEFOREHAND = ("Routine",)  # making one takes the compiler
DATA_MODULES = (f"{PACKAGE}language.ir",)  # the properties of their classes are worked out beforehand

Origin = tuple[str, str]  # a module, and a name in it; for the module itself the name is empty


class SourceCopier:
    """`attributes` are the names that follow a dot anywhere in the copied code. Only such members are needed."""

    def __init__(self, value_of: Callable[[Any], str], reserved: Iterable[str], names: dict[Origin, str]) -> None:
        self.value_of = value_of
        self.attributes: set[str] = set()
        self.called: set[Origin] = set()
        self._names, self._taken = dict(names), {*dir(builtins), *reserved, *names.values()}
        self.imports: dict[Origin, str] = {}
        self._statements: dict[Origin, ast.stmt] = {}
        self._members: dict[Origin, list[ast.stmt]] = {}  # that were copied of each class

    def add_members(self) -> None:
        """Copies the classes again of which more is now needed."""
        while stale := [origin for origin, members in self._members.items() if members != self._members_of(origin)]:
            for origin in stale:
                self._statements[origin] = self._copy(origin)

    def name(self, module: str, name: str = "") -> str:
        """What a global of a module is called in the file. Its definition, or its import, is added."""
        origin = _origin(module, name)
        if origin not in self._names:
            stem = origin[1] or {"numpy": "np"}.get(origin[0], origin[0].rpartition(".")[2])
            options = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            self._names[origin] = next(each for each in options if each not in self._taken)
            self._taken.add(self._names[origin])
        if not origin[0].startswith(PACKAGE):
            self.imports[origin] = self._names[origin]
        elif origin not in self._statements:
            self._statements[origin] = ast.Pass()  # so that it may name itself
            self._statements[origin] = self._copy(origin)
        return self._names[origin]

    def closure(self, code: CodeType, module: str) -> str:
        """The name of a function that takes the free variables of a nested function or a lambda, and gives that."""
        origin = module, f"{code.co_name}@{code.co_firstlineno}:{min(_lines_and_columns(code))}"
        if origin not in self._names:
            self._names[origin] = f"_make_{code.co_name.strip('<>')}_{len(self._names)}"
        if origin not in self._statements:
            node = _copied(_node_of(code, module))
            maker = ast.parse(f"def {self._names[origin]}({', '.join(code.co_freevars)}): pass").body[0]
            assert isinstance(maker, ast.FunctionDef)
            if isinstance(node, ast.Lambda):
                maker.body = [ast.Return(node)]
            else:
                node.decorator_list = []
                maker.body = [node, ast.Return(ast.Name(node.name, ast.Load()))]
            self._statements[origin] = _Renamer(self, module).visit(maker)
        return self._names[origin]

    def text(self) -> str:
        """The imports, and then the definitions, in the order in which Python ran them."""
        lines = []
        for (module, name), own in sorted(self.imports.items(), key=lambda item: (bool(item[0][1]), item[0])):
            alias = "" if own == (name or module) else f" as {own}"
            lines.append(f"from {module} import {name}{alias}" if name else f"import {module}{alias}")
        modules = _in_import_order(sorted({module for module, _ in self._statements}), {})
        order = sorted(self._statements, key=lambda each: (each[1] not in STAND_INS, modules[each[0]], _line_of(each)))
        texts = [ast.unparse(ast.fix_missing_locations(self._statements[each])) for each in order]
        return "\n\n\n".join(["\n".join(lines), *texts])

    def _copy(self, origin: Origin) -> ast.stmt:
        module, name = origin
        statement, renamer = _globals_of(module)[name], _Renamer(self, module)
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            statement = copy(statement)
            statement.name = self._names[origin]
            statement.decorator_list = [each for each in statement.decorator_list if not _is_left_out(each)]
            if isinstance(statement, ast.ClassDef):
                self._members[origin] = self._members_of(origin)
                statement.body = self._members[origin] or [ast.Pass()]
            return renamer.visit(_copied(statement))
        assert isinstance(statement, ast.Assign | ast.AnnAssign)
        is_unpacked = isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Name)
        value = ast.Constant(getattr(sys.modules[module], name)) if is_unpacked else _copied(statement.value)
        assert value
        return ast.Assign([ast.Name(self._names[origin], ast.Store())], renamer.visit(value))

    def _members_of(self, origin: Origin) -> list[ast.stmt]:
        kind, statement = getattr(sys.modules[origin[0]], origin[1]), _globals_of(origin[0])[origin[1]]
        assert isinstance(statement, ast.ClassDef)
        is_made = origin in self.called and origin[1] not in BUILT_BEFOREHAND

        def is_needed(member: ast.stmt) -> bool:
            if isinstance(member, ast.AnnAssign):
                return issubclass(kind, tuple) or not (member.value is None or dataclasses.is_dataclass(kind))
            if not isinstance(member, ast.FunctionDef):
                return True
            if member.name.startswith("__"):
                return is_made or member.name != "__init__"
            return member.name in self.attributes and member.name not in data_properties(kind)

        generated = _dataclass_methods(kind) if is_made and hasattr(kind, "__dataclass_fields__") else []
        return [*filter(is_needed, statement.body), *generated]


@cache
def data_properties(kind: type) -> set[str]:
    """The properties of a class that are worked out beforehand, and written as plain attributes."""
    return {
        name
        for owner in kind.__mro__
        for name, member in vars(owner).items()
        if isinstance(member, cached_property) or (isinstance(member, property) and owner.__module__ in DATA_MODULES)
    }


def _copied(node: Any) -> Any:
    """A copy of a syntax tree. This is several times as fast as `deepcopy`."""
    if isinstance(node, ast.AST):
        return type(node)(**{name: _copied(field) for name, field in ast.iter_fields(node)})
    return [*map(_copied, node)] if isinstance(node, list) else node


def _is_left_out(decorator: ast.expr) -> bool:
    """The file has no table of primitives, and `dataclasses` would take a fifth of its time to import."""
    return ast.unparse(decorator).partition("(")[0] in ("primitive", "dataclass")


@cache
def _dataclass_methods(kind: type) -> list[ast.stmt]:
    parameters, lines = [], []
    for field in dataclasses.fields(kind):
        name, factory = field.name, getattr(field.default_factory, "__name__", None)
        default = "" if field.default is dataclasses.MISSING else f"={field.default!r}"
        parameters.append(name + ("=None" if factory else default))
        lines.append(f"self.{name} = {name}" + (f" or {factory}()" if factory else ""))
    text = f"def __init__(self, {', '.join(parameters)}): {'; '.join(lines)}\n"
    if vars(kind).get("__hash__"):  # it is frozen, and equal by value
        text += "def __eq__(self, other): return type(other) is type(self) and vars(other) == vars(self)\n"
        text += "def __hash__(self): return hash(tuple(vars(self).values()))\n"
    return ast.parse(text).body


class _Renamer(ast.NodeTransformer):
    """Gives the globals their names in the file, and takes out the type annotations."""

    def __init__(self, copier: SourceCopier, module: str) -> None:
        self.copier, self.module = copier, module
        self.scopes: list[tuple[ast.AST, set[str]]] = []

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not self._is_global(node.id):
            return node
        return ast.Name(self.copier.name(self.module, node.id), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and self._is_global(node.value.id):
            module, name = _origin(self.module, node.value.id)
            if module.startswith(PACKAGE) and not name:
                return ast.Name(self.copier.name(module, node.attr), node.ctx)
        self.copier.attributes.add(node.attr)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        made = node.func.value if isinstance(node.func, ast.Subscript) else node.func
        if isinstance(made, ast.Name) and self._is_global(made.id):
            self.copier.called.add(_origin(self.module, made.id))
        if isinstance(made, ast.Name) and (made.id in ("list", "set", "dict") or re.match("[A-Z][a-z]", made.id)):
            node.func = made  # a generic class, without its types
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Name("PRIMITIVES"), ast.Constant(str(name))):
                return ast.parse(self.copier.value_of(PRIMITIVES[name]), mode="eval").body
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if isinstance(self.scopes[-1][0], ast.ClassDef):
            node.annotation = ast.Name("object", ast.Load())
            return self.generic_visit(node)
        return node.value and self.visit(ast.Assign([node.target], node.value))

    def visit_Assert(self, node: ast.Assert) -> None:
        """Assertions are dropped, since they only inform the type checker."""

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        arguments = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        for argument in arguments:
            argument.annotation = None
        node.args = self.visit(node.args)
        if isinstance(node, ast.Lambda):
            self.scopes.append((node, {each.arg for each in arguments}))
            node.body = self.visit(node.body)
        else:
            node.returns, node.decorator_list = None, [*map(self.visit, node.decorator_list)]
            self.scopes.append((node, {each.arg for each in arguments} | set(bound_in(node.body))))
            node.body = [*filter(None, map(self.visit, node.body))] or [ast.Pass()]
        self.scopes.pop()
        return node

    visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.bases = [each for each in node.bases if not ast.unparse(each).startswith("Generic[")]
        node.bases = [each.value if isinstance(each, ast.Subscript) else each for each in node.bases]
        return self._within(node, set(bound_in(node.body)))

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> ast.AST:
        return self._within(node, set(bound_in([each.target for each in node.generators])))

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def _within(self, node: ast.AST, bound: set[str]) -> ast.AST:
        self.scopes.append((node, bound))
        self.generic_visit(node)
        self.scopes.pop()
        return node

    def _is_global(self, name: str) -> bool:
        """A class's names are not seen from inside its methods."""
        seen = [
            bound
            for at, (node, bound) in enumerate(self.scopes, 1)
            if at == len(self.scopes) or not isinstance(node, ast.ClassDef)
        ]
        return name in _globals_of(self.module) and not any(name in bound for bound in seen)


def bound_in(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names that these nodes bind in their own scope."""
    for node in nodes:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case ast.Lambda():
                pass
            case ast.comprehension():
                yield from bound_in([node.iter, *node.ifs])
            case _:
                if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
                    yield node.name
                yield from bound_in(ast.iter_child_nodes(node))


@cache
def _tree_of(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


@cache
def _globals_of(module: str) -> dict[str, ast.stmt]:
    """The statement that binds each."""
    return {name: statement for statement in _tree_of(module).body for name in bound_in([statement])}


def _origin(module: str, name: str) -> Origin:
    """Where a global is defined, through any imports."""
    if (module, name) == ("dataclasses", "replace"):
        return standalone.__name__, name
    if not (name and module.startswith(PACKAGE)):
        return module, name
    if name in STAND_INS:
        return standalone.__name__, name
    statement, value = _globals_of(module)[name], getattr(sys.modules[module], name)
    if isinstance(value, ModuleType):
        return value.__name__, ""
    if isinstance(statement, ast.ImportFrom):
        imported = next(each.name for each in statement.names if (each.asname or each.name) == name)
        return _origin(str(statement.module), imported)
    return module, name


def _in_import_order(modules: Iterable[str], ranks: dict[str, int]) -> dict[str, int]:
    """Each module comes after those that it imports."""
    for module in modules:
        if module.startswith(PACKAGE) and module not in ranks:
            imported = [str(each.module) for each in _tree_of(module).body if isinstance(each, ast.ImportFrom)]
            _in_import_order([each for each in imported if each != module], ranks)
            ranks[module] = len(ranks)
    return ranks


def _line_of(origin: Origin) -> int:
    statement = _globals_of(origin[0]).get(origin[1])
    return statement.lineno if statement else sys.maxsize


def _lines_and_columns(code: CodeType) -> list[tuple[int, int]]:
    return [(line, column) for line, _, column, end in code.co_positions() if line and end and column is not None]


def _node_of(code: CodeType, module: str) -> ast.FunctionDef | ast.Lambda:
    """A line may hold several lambdas: it is the last that begins before its code does."""
    nodes = [each for each in ast.walk(_tree_of(module)) if isinstance(each, ast.FunctionDef | ast.Lambda)]
    named = [each for each in nodes if getattr(each, "name", "<lambda>") == code.co_name]
    by_start = {(each.lineno, each.col_offset): each for each in named}
    if code.co_name != "<lambda>":
        return by_start[min(start for start in by_start if start[0] >= code.co_firstlineno)]
    first = min(each for each in _lines_and_columns(code) if each[0] >= code.co_firstlineno)
    return by_start[max(start for start in by_start if start <= first)]
