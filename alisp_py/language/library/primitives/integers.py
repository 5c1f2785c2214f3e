"""Division with rounding, and the functions of integers alone."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from alisp_py.language.library.primitives.arithmetic import quotient
from alisp_py.language.library.primitives.checks import calculate, check_bits, integer, natural
from alisp_py.language.library.primitives.registry import PRIMITIVES, Primitive, family, primitive
from alisp_py.syntax.data import T, Value


def _truncate(dividend: Value, divisor: Value) -> int:
    return math.trunc(quotient(dividend, divisor))


def _rem(dividend: Value, divisor: Value) -> Value:
    return dividend - _truncate(dividend, divisor) * divisor


def _mod(dividend: Value, divisor: Value) -> Value:
    remainder = _rem(dividend, divisor)
    return remainder + divisor if remainder and (dividend < 0) != (divisor < 0) else remainder


# Floats go by their rounded quotient, as in Common Lisp: (floor 1.0 0.1) is 10, where Python's // gives 9.
def _floor(dividend: Value, divisor: Value) -> int:
    return _truncate(dividend, divisor) - bool(_rem(dividend, divisor) and (dividend < 0) != (divisor < 0))


def _ceiling(dividend: Value, divisor: Value) -> int:
    return -_floor(-dividend, divisor)


def _round(dividend: Value, divisor: Value) -> int:
    return round(quotient(dividend, divisor))


@primitive("floor")
def floor(dividend: Value, divisor: Value = 1) -> Value:
    if type(dividend) is int is type(divisor) and divisor:
        return dividend // divisor
    return calculate("floor", _floor, dividend, divisor)


@primitive("mod")
def mod(dividend: Value, divisor: Value) -> Value:
    if type(dividend) is int is type(divisor) and divisor:
        return dividend % divisor
    return calculate("mod", _mod, dividend, divisor)


@family({"ceiling": _ceiling, "truncate": _truncate, "round": _round})
def _rounding(name: str, operation: Primitive) -> Primitive:
    return lambda dividend, divisor=1: calculate(name, operation, dividend, divisor)


@family({"ffloor": _floor, "fceiling": _ceiling, "ftruncate": _truncate, "fround": _round})
def _rounding_to_float(name: str, operation: Primitive) -> Primitive:
    return lambda dividend, divisor=1: calculate(name, lambda *both: float(operation(*both)), dividend, divisor)


_OF_ONE_INTEGER: dict[str, Callable[[int], Value]] = {
    "evenp": lambda value: None if value & 1 else T,
    "oddp": lambda value: T if value & 1 else None,
    "lognot": lambda value: ~value,
    "logcount": lambda value: max(value, ~value).bit_count(),
    "integer-length": lambda value: max(value, ~value).bit_length(),
}


@family(_OF_ONE_INTEGER)
def _unary(name: str, operation: Callable[[int], Value]) -> Primitive:
    return lambda value: operation(integer(name, value))


@family({"gcd": math.gcd, "lcm": math.lcm, "logand": operator.and_, "logior": operator.or_, "logxor": operator.xor})
def _folding(name: str, operation: Callable[[int, int], int]) -> Primitive:
    identity = {"lcm": 1, "logand": -1}.get(name, 0)

    def fold(*values: Value) -> int:
        result = identity
        for value in values:
            result = operation(result, integer(name, value))
            check_bits(name, result.bit_length())
        return result

    return fold


PRIMITIVES["rem"] = lambda dividend, divisor: calculate("rem", _rem, dividend, divisor)
PRIMITIVES["isqrt"] = lambda value: math.isqrt(natural("isqrt", value))
PRIMITIVES["logbitp"] = lambda index, value: T if integer("logbitp", value) >> natural("logbitp", index) & 1 else None
PRIMITIVES["logtest"] = lambda left, right: T if integer("logtest", left) & integer("logtest", right) else None


@primitive("ash")
def ash(value: Value, count: Value) -> int:
    bits = integer("ash", value).bit_length()
    if integer("ash", count) <= 0 or not value:
        return value >> abs(count)
    check_bits("ash", bits + count)
    return value << count
