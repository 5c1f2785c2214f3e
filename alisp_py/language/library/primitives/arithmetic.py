"""Sums, products and comparisons. Each begins with the case that programs meet most: two numbers of modest size."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise

from alisp_py.language.library.primitives.checks import calculate, needs, number
from alisp_py.language.library.primitives.registry import NUMBERS, PRIMITIVES, Primitive, family, primitive
from alisp_py.syntax.data import T, Value

_PLAIN = frozenset({int, float})
_SAFE = 1e150  # the product of two smaller numbers cannot overflow


def _fold(name: str, operation: Primitive, result: Value, *operands: Value) -> Value:
    for operand in operands:
        result = calculate(name, operation, result, operand)
    return result


@primitive("+")
def add(left: Value = 0, right: Value = 0, *more: Value) -> Value:
    if type(left) in _PLAIN and type(right) in _PLAIN and not more and abs(left) < _SAFE > abs(right):
        return left + right
    return _fold("+", operator.add, left, right, *more)


@primitive("*")
def multiply(left: Value = 1, right: Value = 1, *more: Value) -> Value:
    if type(left) in _PLAIN and type(right) in _PLAIN and not more and abs(left) < _SAFE > abs(right):
        return left * right
    return _fold("*", operator.mul, left, right, *more)


@primitive("-")
def subtract(left: Value, *more: Value) -> Value:
    if len(more) == 1 and type(left) in _PLAIN and type(more[0]) in _PLAIN and abs(left) < _SAFE > abs(more[0]):
        return left - more[0]
    return _fold("-", operator.sub, left, *more) if more else -number("-", left)


def quotient(left: Value, right: Value) -> Value:
    return Fraction(left, right) if type(left) is int is type(right) else left / right


PRIMITIVES["/"] = lambda left, *more: _fold("/", quotient, left, *more) if more else calculate("/", quotient, 1, left)
PRIMITIVES["1+"] = lambda value: value + 1 if type(value) is int else calculate("1+", operator.add, value, 1)
PRIMITIVES["1-"] = lambda value: value - 1 if type(value) is int else calculate("1-", operator.sub, value, 1)
PRIMITIVES["abs"] = lambda value: abs(number("abs", value))
PRIMITIVES["/="] = lambda first, *more: T if len(set(_numbers("/=", (first, *more)))) > len(more) else None


@primitive("signum")
def signum(value: Value) -> Value:
    sign = (number("signum", value) > 0) - (value < 0)
    return (float(sign) or value) if type(value) is float else sign


def _numbers(name: str, values: tuple[Value, ...]) -> list[Value]:
    return [number(name, value) for value in values]


@family({"min": min, "max": max})
def _extreme(name: str, pick: Callable[[list[Value]], Value]) -> Primitive:
    return lambda first, *more: pick(_numbers(name, (first, *more)))


@family({"=": operator.eq, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge})
def _comparison(name: str, holds: Callable[[Value, Value], bool]) -> Primitive:
    def compare(first: Value, *more: Value) -> Value:
        if len(more) == 1 and type(first) in NUMBERS and type(more[0]) in NUMBERS:
            return T if holds(first, more[0]) else None
        return T if all(holds(*neighbours) for neighbours in pairwise(_numbers(name, (first, *more)))) else None

    return compare


@family({"zerop": operator.eq, "plusp": operator.gt, "minusp": operator.lt})
def _sign_test(name: str, holds: Callable[[Value, Value], bool]) -> Primitive:
    return lambda value: T if holds(number(name, value), 0) else None


@primitive("%step")
def loop_step(value: Value) -> Value:
    if number("by", value) <= 0:
        raise needs("by", "a positive number", value)
    return value
