"""Division with rounding, and the functions of integers alone."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from alisp_py.language.library.primitives.arithmetic import quotient
from alisp_py.language.library.primitives.registry import (
    PRIMITIVES,
    Primitive,
    calculate,
    check_bits,
    integer,
    natural,
    primitive,
)
from alisp_py.syntax.data import T, Value


def _truncate(dividend: Value, divisor: Value) -> int:
    return math.trunc(quotient(dividend, divisor))


def _rem(dividend: Value, divisor: Value) -> Value:
    return dividend - _truncate(dividend, divisor) * divisor


def _leftover_sign(dividend: Value, divisor: Value) -> int:
    """Whether the true quotient lies below (-1), at (0) or above (1) the truncated one."""
    if not _rem(dividend, divisor):
        return 0
    return 1 if (dividend < 0) == (divisor < 0) else -1


# Floats go by their rounded quotient, as in Common Lisp: (floor 1.0 0.1) is 10, where Python's // gives 9.
def _floor(dividend: Value, divisor: Value) -> int:
    return _truncate(dividend, divisor) + min(0, _leftover_sign(dividend, divisor))


def _ceiling(dividend: Value, divisor: Value) -> int:
    return _truncate(dividend, divisor) + max(0, _leftover_sign(dividend, divisor))


def _round(dividend: Value, divisor: Value) -> int:
    return round(quotient(dividend, divisor))


def _mod(dividend: Value, divisor: Value) -> Value:
    remainder = _rem(dividend, divisor)
    return remainder + divisor if _leftover_sign(dividend, divisor) < 0 else remainder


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


@primitive("rem")
def rem(dividend: Value, divisor: Value) -> Value:
    return calculate("rem", _rem, dividend, divisor)


def _rounding(name: str, operation: Primitive) -> Primitive:
    return lambda dividend, divisor=1: calculate(name, operation, dividend, divisor)


def _to_float(operation: Primitive) -> Primitive:
    return lambda dividend, divisor: float(operation(dividend, divisor))


_ROUNDINGS = {"ceiling": _ceiling, "truncate": _truncate, "round": _round}
_ROUNDINGS |= {f"f{name}": _to_float(operation) for name, operation in {"floor": _floor, **_ROUNDINGS}.items()}
PRIMITIVES.update({name: _rounding(name, operation) for name, operation in _ROUNDINGS.items()})


@primitive("evenp")
def evenp(value: Value) -> Value:
    return None if integer("evenp", value) & 1 else T


@primitive("oddp")
def oddp(value: Value) -> Value:
    return T if integer("oddp", value) & 1 else None


def _folding(name: str, operation: Callable[[int, int], int], identity: int) -> Primitive:
    def fold(*values: Value) -> int:
        result = identity
        for value in values:
            result = operation(result, integer(name, value))
            check_bits(name, result.bit_length())
        return result

    return fold


PRIMITIVES.update(
    gcd=_folding("gcd", math.gcd, 0),
    lcm=_folding("lcm", math.lcm, 1),
    logand=_folding("logand", operator.and_, -1),
    logior=_folding("logior", operator.or_, 0),
    logxor=_folding("logxor", operator.xor, 0),
)


@primitive("isqrt")
def isqrt(value: Value) -> int:
    return math.isqrt(natural("isqrt", value))


@primitive("lognot")
def lognot(value: Value) -> int:
    return ~integer("lognot", value)


@primitive("ash")
def ash(value: Value, count: Value) -> int:
    bits = integer("ash", value).bit_length()
    if integer("ash", count) <= 0 or not value:
        return value >> abs(count)
    check_bits("ash", bits + count)
    return value << count


@primitive("logbitp")
def logbitp(index: Value, value: Value) -> Value:
    return T if integer("logbitp", value) >> natural("logbitp", index) & 1 else None


@primitive("logtest")
def logtest(left: Value, right: Value) -> Value:
    return T if integer("logtest", left) & integer("logtest", right) else None


@primitive("logcount")
def logcount(value: Value) -> int:
    return max(integer("logcount", value), ~value).bit_count()


@primitive("integer-length")
def integer_length(value: Value) -> int:
    return max(integer("integer-length", value), ~value).bit_length()
