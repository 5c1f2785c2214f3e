"""Writing live objects as the Python statements that build them again. Names and strings are only ever literals."""

from __future__ import annotations

import base64
import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from fractions import Fraction
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from types import FunctionType, MethodType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

from alisp_py.diagnostics import ALispError, Span
from alisp_py.export import standalone
from alisp_py.export.definitions import PACKAGE, Origin, SourceCopier, data_properties
from alisp_py.export.user_python import UserPython
from alisp_py.language.compilation import codegen
from alisp_py.language.compilation.open_constants import Tuned
from alisp_py.language.ir import Function
from alisp_py.language.runtime import ORIGIN, Runtime, visible
from alisp_py.language.values import Closure
from alisp_py.syntax.data import Cons, Symbol, lisp_list, split, symbol

HELPERS = """
def _blank(kind):
    return object.__new__(kind)


def _fill(thing, /, **attributes):
    for name, value in attributes.items():
        object.__setattr__(thing, name, value)
"""


class ObjectWriter:
    """Writes a class with the objects that are its attributes, all that they refer to, and all the code that they need.

    An object keeps only the attributes that the copied code names. `stand_ins` replace others, by their identity.
    """

    def __init__(self, runtime: Runtime, stand_ins: Mapping[int, Any], names: dict[Origin, str]) -> None:
        self.runtime, self.stand_ins = runtime, stand_ins
        self.copier = SourceCopier(self.value, ("_blank", "_fill", "_SOURCES", "_MODULES"), names)
        self.user_python = UserPython()
        self._uses = Counter[int]()
        self._literal = lru_cache(None, typed=True)(ascii)  # every pass meets the tables' long text
        self._kept: list[Any] = []  # so that no identity is used twice
        self._computed: dict[tuple[int, str], Any] = {}

    def text(self, kind: type, attributes: Mapping[str, Any]) -> str:
        """Code names attributes, attributes hold objects, and objects need code: passes repeat until none adds any."""
        copier, before = self.copier, None
        copier.called.add((kind.__module__, kind.__name__))
        while True:
            self._begin_pass()
            name = self.value(kind)
            last = [f"{name}.{key} = {self.value(each)}" for key, each in attributes.items()]
            filled = [line for each in self._unfilled if (line := self._filled(each))]
            copier.add_members()
            now = len(copier.attributes), len(copier.called), self._shared
            if now == before:
                break
            before = now
        sources = [f"_SOURCES, _MODULES = {self.user_python.sources()!r}, {{}}"] if self.user_python.wanted else []
        objects = "\n".join([*sources, *self._made, *filled, *last])
        return "\n\n\n".join([copier.text(), HELPERS.strip(), *self._code, objects]) + "\n"

    def value(self, thing: Any) -> str:
        """A Python expression for the object. One whose identity matters gets a variable."""
        thing = self.stand_ins.get(id(thing), thing)
        kind = type(thing)
        if thing is None or kind in (bool, str, bytes, range):
            return self._literal(thing)
        if kind is int:
            return repr(thing) if thing.bit_length() < 64 else hex(thing)
        if kind is float:
            return repr(thing) if math.isfinite(thing) else f"float('{thing}')"
        if isinstance(thing, np.generic):
            return self.value(thing.item())
        if isinstance(thing, Span):
            return self.value(visible(thing) and f"{Path(thing.source.name).name}:{thing.line}:{thing.column}")
        if isinstance(thing, Symbol) and thing is symbol(thing.name):
            return self._call(symbol, thing.name)
        if kind is tuple:
            return f"({self._listed(thing)}{',' if len(thing) == 1 else ''})"
        if isinstance(thing, tuple):
            return self._call(kind, *thing)
        if isinstance(thing, Enum):
            return f"{self.value(kind)}.{thing.name}"
        if isinstance(thing, MethodType):
            self.copier.attributes.add(thing.__name__)
            return f"{self.value(thing.__self__)}.{thing.__name__}"
        if (name := self._global(thing)) is not None:
            return name
        self._uses[id(thing)] += 1
        if id(thing) in self._names:
            return self._names[id(thing)]
        self._kept.append(thing)
        text = self._built(thing)
        if text is None:
            self._unfilled.append(thing)
            blank = f"{self.value(kind)}()" if kind is SimpleNamespace else f"_blank({self.value(kind)})"
            return self._named(thing, blank)
        return self._named(thing, text) if id(thing) in self._shared else text

    def _begin_pass(self) -> None:
        self._shared = {key for key, uses in self._uses.items() if uses > 1}  # as the pass before has counted
        self._uses.clear()
        self._names: dict[int, str] = {}  # the variables of objects, by identity
        self._code: list[str] = []  # the generated functions
        self._made: list[str] = []  # the assignments to those variables
        self._unfilled: list[Any] = []  # the objects that are made blank

    def _global(self, thing: Any) -> str | None:
        """A function or a class by its name, if it has one at the top of a module."""
        if not callable(thing) or isinstance(thing, Tuned) or ORIGIN in getattr(thing, "__globals__", ()):
            return None
        if hasattr(thing, "__objclass__"):  # a method of a built-in class
            return f"{self.value(thing.__objclass__)}.{thing.__name__}"
        module, name = getattr(thing, "__module__", None) or "", getattr(thing, "__name__", "")
        if module == "builtins":
            return "type(None)" if thing is NoneType else name
        is_at_top = getattr(sys.modules.get(module), name, None) is thing
        if is_at_top and (module.startswith(PACKAGE) or module.partition(".")[0] in sys.stdlib_module_names):
            return self.copier.name(module, name)
        return None

    def _built(self, thing: Any) -> str | None:
        """An expression that builds the object. None if it may be in a cycle, and so is made blank and filled later."""
        match thing:
            case list():
                return f"[{self._listed(thing)}]"
            case set() | frozenset():
                return f"{self.value(type(thing))}([{', '.join(map(self.value, sorted(thing, key=_order)))}])"
            case defaultdict():
                return self._call(defaultdict, thing.default_factory, dict(thing))
            case dict():
                return "{" + ", ".join(f"{self.value(key)}: {self.value(each)}" for key, each in thing.items()) + "}"
            case Cons():
                return self._call(lisp_list, *split(thing))
            case Symbol():
                return self._call(Symbol, thing.name)
            case Closure():
                return self._call(Closure, thing.function, thing.captured)
            case Fraction():
                return self._call(Fraction, thing.numerator, thing.denominator)
            case Tuned():
                return f"(lambda value={self.value(thing.value)}: value)"
            case count():
                return self._call(count)
            case partial():
                keywords = [f"**{self.value(thing.keywords)}"] if thing.keywords else []
                return f"{self.value(partial)}({', '.join([*map(self.value, (thing.func, *thing.args)), *keywords])})"
            case np.ndarray():
                data = self._call(base64.b64decode, base64.b64encode(thing.tobytes()))
                numpy = self.copier.name("numpy")
                return f"{numpy}.frombuffer({data}, {thing.dtype.str!r}).reshape({thing.shape})"
            case FunctionType() if ORIGIN in thing.__globals__:
                return self._generated(thing)
            case FunctionType() if thing.__globals__["__name__"].startswith(PACKAGE):
                maker = self.copier.closure(thing.__code__, thing.__globals__["__name__"])
                return f"{maker}({self._listed(cell.cell_contents for cell in thing.__closure__ or ())})"
            case _ if hasattr(thing, "cache_parameters") and isinstance(thing.__wrapped__, MethodType | partial):
                size = thing.cache_parameters()["maxsize"]
                return f"{self.copier.name('functools', 'lru_cache')}({size})({self.value(thing.__wrapped__)})"
            case _ if isinstance(thing, SimpleNamespace) or type(thing).__module__.startswith(PACKAGE):
                return None
        assert callable(thing), f"{thing!r:.80} is no part of an agent"
        module, name = self.user_python.add(thing)
        return f"getattr({self.value(standalone.imported)}(_SOURCES, {module!a}, _MODULES), {name!a})"

    def _generated(self, function: FunctionType) -> str:
        """The code generator's text, inside a function that is given the objects that it names."""
        lines = function.__globals__[ORIGIN].text.splitlines()
        text = "\n".join(line for line in lines if not line.endswith(codegen.NOTE))
        used = set(re.findall(r"\w+", text)) - {"run"}
        given = {name: value for name, value in function.__globals__.items() if name in used}
        self.copier.attributes.update(re.findall(r"\.(\w+)", text))
        for value in given.values():
            if isinstance(value, type):
                self.copier.called.add((value.__module__, value.__name__))
        # Variables are numbered across the whole process, and the same program must give the same file.
        numbers: dict[str, str] = {}
        text = re.sub(r"\bv\d+\b", lambda found: numbers.setdefault(found[0], f"v{len(numbers)}"), text)
        maker, body = f"_compiled_{len(self._code)}", re.sub(r"\n( *)", lambda found: "\n    " + 2 * found[1], text)
        self._code.append(f"def {maker}({', '.join(given)}):\n    {body}\n    return run")
        return f"{maker}({self._listed(given.values())})"

    def _filled(self, thing: Any) -> str:
        kind: type = type(thing)
        slots = [slot for each in kind.__mro__ for slot in getattr(each, "__slots__", ()) if hasattr(thing, slot)]
        names = {*getattr(thing, "__dict__", ()), *slots, *data_properties(kind)} & self.copier.attributes
        listed = ", ".join([f"{name}={self.value(self._attribute(thing, name))}" for name in sorted(names)])
        return f"_fill({self._names[id(thing)]}, {listed})" if listed else ""

    def _attribute(self, thing: Any, name: str) -> Any:
        key = id(thing), name
        if key not in self._computed:
            try:
                self._computed[key] = getattr(thing, name)
            except ALispError:  # a property that this program has no use for
                self._computed[key] = None
            if isinstance(thing, Function) and name == "run" and thing.blocks:
                self._computed[key] = standalone.refuse_to_act if thing.acts else codegen.direct(thing, self.runtime)
        return self._computed[key]

    def _named(self, thing: Any, text: str) -> str:
        name = self._names[id(thing)] = f"_{len(self._made) + 1}"
        self._made.append(f"{name} = {text}")
        return name

    def _call(self, function: Callable[..., Any], *arguments: Any) -> str:
        self.copier.called.add((function.__module__, function.__name__))
        return f"{self.value(function)}({self._listed(arguments)})"

    def _listed(self, things: Iterable[Any]) -> str:
        return ", ".join([*map(self.value, things)])


def _order(thing: Any) -> tuple[int, str]:
    """A key that sorts a set's elements alike in every run."""
    return getattr(thing, "serial", 0), repr(thing)
