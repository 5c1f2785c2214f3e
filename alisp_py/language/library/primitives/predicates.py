"""Equality and the types of values."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from alisp_py.diagnostics import ALispError
from alisp_py.language import values
from alisp_py.language.library.primitives.reals import to_float
from alisp_py.language.library.primitives.registry import NUMBERS, PRIMITIVES, Primitive, family, primitive
from alisp_py.syntax.data import Cons, Symbol, T, Value, brief, equal, is_keyword, show


@primitive("not", "null")
def null(value: Value) -> Value:
    return T if value is None else None


@primitive("eq", "eql")
def eql(left: Value, right: Value) -> Value:
    return T if left is right or (type(left) is type(right) in NUMBERS and left == right) else None


def _alike(left: Value, right: Value) -> bool:
    if type(left) is str is type(right):
        return left.lower() == right.lower()
    return type(left) in NUMBERS and type(right) in NUMBERS and left == right


@primitive("equal")
def is_equal(left: Value, right: Value) -> Value:
    is_same = equal(left, right) if isinstance(left, Cons) else type(left) is type(right) and left == right
    return T if is_same else None


PRIMITIVES["equalp"] = lambda left, right: T if equal(left, right, _alike) else None
PRIMITIVES["identity"] = lambda value: value


# The types that have a predicate of their own, named by adding p.
_TYPES: dict[str, Callable[[Value], bool]] = {
    "cons": lambda value: isinstance(value, Cons),
    "list": lambda value: value is None or isinstance(value, Cons),
    "symbol": lambda value: value is None or isinstance(value, Symbol),
    "keyword": is_keyword,
    "number": lambda value: type(value) in NUMBERS,
    "real": lambda value: type(value) in NUMBERS,
    "rational": lambda value: type(value) in (int, Fraction),
    "integer": lambda value: type(value) is int,
    "float": lambda value: type(value) is float,
    "string": lambda value: type(value) is str,
    "function": lambda value: isinstance(value, values.Closure),
}
_FLOATS = ("float", "single-float", "double-float")
_ALL_TYPES: dict[str, Callable[[Value], bool]] = {
    **_TYPES,
    **dict.fromkeys(_FLOATS, _TYPES["float"]),
    "atom": lambda value: not isinstance(value, Cons),
    "null": lambda value: value is None,
    "boolean": lambda value: value is None or value is T,
    "ratio": lambda value: type(value) is Fraction,
    "fixnum": lambda value: type(value) is int and -(2**62) <= value < 2**62,
    "t": lambda value: True,
}


@family({f"{name}p": holds for name, holds in _TYPES.items()} | {"atom": _ALL_TYPES["atom"]})
def _predicate(_: str, holds: Callable[[Value], bool]) -> Primitive:
    return lambda value: T if holds(value) else None


@primitive("typep")
def typep(value: Value, kind: Value) -> Value:
    holds = _ALL_TYPES.get(kind.name) if isinstance(kind, Symbol) else None
    if holds is None:
        raise ALispError(f"{brief(kind)} is not a type that ALisp knows", hints=[f"use one of {' '.join(_ALL_TYPES)}"])
    return T if holds(value) else None


@primitive("coerce")
def coerce(value: Value, kind: Value) -> Value:
    if typep(value, kind):
        return value
    if show(kind) not in _FLOATS:
        raise ALispError(f"`coerce` cannot turn {brief(value)} into the type {brief(kind)}")
    return to_float(value)
