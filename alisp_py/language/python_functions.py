"""Python functions as Lisp ones: their arguments, their results and their purity."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable
from fractions import Fraction
from functools import cache, wraps
from itertools import count
from types import ModuleType
from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.syntax.data import Cons, Symbol, T, Value, brief, equal, lisp_list, symbol

# Results are remembered, so an impure function would give a wrong answer silently. The first calls are
# repeated, and a few later ones, which catches chance and hidden counters at little cost.
REPEATS_OF_FIRST_CALLS = (24, 8, 8, 4, 4, 4, 2, 2, 2, 2)
CALLS_BETWEEN_REPEATS = 16


class SymbolName(str):
    """A symbol on the Python side: a string that is a symbol again if it is returned."""

    __slots__ = ()


def lisp_name(python_name: str) -> Symbol:
    return symbol(python_name.lower().replace("_", "-"))


def to_python(value: Value) -> Any:
    if value is None or isinstance(value, Cons):
        return tuple(map(to_python, value or ()))
    if isinstance(value, Symbol):
        return value is T or SymbolName(value.name)
    return value


def to_lisp(value: Any) -> Value:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return T if value else None
    if isinstance(value, str):
        return symbol(str(value)) if isinstance(value, SymbolName) else str(value)
    if isinstance(value, numbers.Rational):
        return int(value.numerator) if value.denominator == 1 else Fraction(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, list | tuple | range):
        return lisp_list(map(to_lisp, value))
    raise ValueError(f"ALisp has no value like {value!r:.60}")


@cache
def arity(function: Callable[..., Any]) -> tuple[int, int | None]:
    """The least and the most positional arguments that it takes."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some functions written in C do not say
        return 0, None
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    unbounded = any(each.kind is each.VAR_POSITIONAL for each in parameters)
    return sum(each.default is each.empty for each in positional), None if unbounded else len(positional)


def public_functions(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """Those that `__all__` lists, or else those that the file itself defines without a leading underscore."""
    members = {name: value for name, value in vars(module).items() if callable(value) and not inspect.isclass(value)}
    if hasattr(module, "__all__"):
        return {name: members[name] for name in module.__all__ if name in members}
    own = {name: value for name, value in members.items() if getattr(value, "__module__", None) == module.__name__}
    return {name: value for name, value in own.items() if not name.startswith("_")}


def as_primitive(name: Symbol, function: Callable[..., Any]) -> Callable[..., Value]:
    calls = count()

    def call_once(arguments: tuple[Value, ...]) -> Value:
        try:
            return to_lisp(function(*map(to_python, arguments)))
        except (Exception, SystemExit) as error:
            call = brief(lisp_list([name, *arguments]))
            raise ALispError(f"the Python function in {call} failed: {type(error).__name__}: {error}") from error

    @wraps(function)
    def primitive(*arguments: Value) -> Value:
        result, number = call_once(arguments), next(calls)
        early = number < len(REPEATS_OF_FIRST_CALLS)
        for _ in range(REPEATS_OF_FIRST_CALLS[number] if early else number % CALLS_BETWEEN_REPEATS == 0):
            if not equal(result, again := call_once(arguments)):
                raise ALispError(
                    f"the Python function `{name}` is impure: "
                    f"{brief(lisp_list([name, *arguments]))} gave {brief(result)} and then {brief(again)}",
                    hints=["a function must be pure: chance and memory belong in the environment"],
                )
        return result

    return primitive
