"""Powers, logarithms, trigonometry, conversions between kinds of number, and `bucket`."""

from __future__ import annotations

import math
import sys
from fractions import Fraction

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.primitives.checks import calculate, check_bits, needs, number
from alisp_py.language.library.primitives.registry import NUMBERS, PRIMITIVES, Primitive, family, primitive
from alisp_py.syntax.data import Value, brief

CONSTANTS: dict[str, Value] = {
    "pi": math.pi,
    "most-positive-fixnum": 2**62 - 1,
    "most-negative-fixnum": -(2**62),
    "most-positive-double-float": sys.float_info.max,
    "most-negative-double-float": -sys.float_info.max,
    "most-positive-single-float": 3.4028235e38,
    "most-negative-single-float": -3.4028235e38,
    "double-float-epsilon": math.nextafter(2.0**-53, 1),
}

_ABSENT: Value = object()


_FROM_MATH = ("sqrt", "exp", "sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")


@family({name: getattr(math, name) for name in _FROM_MATH} | {"rational": Fraction})
def _unary(name: str, operation: Primitive) -> Primitive:
    return lambda value: calculate(name, operation, value)


@primitive("rationalize")
def rationalize(value: Value) -> Value:
    return calculate("rationalize", _simplest, value) if type(value) is float else number("rationalize", value)


def _simplest(value: float) -> Fraction:
    """The first convergent of the continued fraction that is the same float."""
    rest = Fraction(value)
    older, newer = (0, 1), (1, 0)
    while True:
        whole, rest = divmod(rest, 1)
        older, newer = newer, (whole * newer[0] + older[0], whole * newer[1] + older[1])
        if newer[0] / newer[1] == value:
            return Fraction(*newer)
        rest = 1 / rest


@primitive("float")
def to_float(value: Value, _prototype: Value = None) -> Value:
    return calculate("float", float, value)


@primitive("atan")
def atan(y: Value, x: Value = _ABSENT) -> Value:
    return calculate("atan", math.atan, y) if x is _ABSENT else calculate("atan", math.atan2, y, x)


@primitive("log")
def log(value: Value, base: Value = _ABSENT) -> Value:
    if base is _ABSENT:
        return calculate("log", math.log, value)
    return calculate("log", lambda x, b: math.log10(x) if b == 10 else math.log2(x) / math.log2(b), value, base)


def _power(base: Value, exponent: Value) -> Value:
    if type(exponent) is not int or type(base) is float:
        return float(base) ** exponent
    check_bits("expt", (max(abs(base.numerator), base.denominator).bit_length() - 1) * abs(exponent))
    return Fraction(base) ** exponent if exponent < 0 else base**exponent


PRIMITIVES["expt"] = lambda base, exponent: calculate("expt", _power, base, exponent)


@family({"numerator": 0, "denominator": 1})
def _term_of_ratio(name: str, position: int) -> Primitive:
    def term(value: Value) -> int:
        if type(value) not in (int, Fraction):
            raise needs(name, "an integer or a ratio", value)
        return value.as_integer_ratio()[position]

    return term


@primitive("bucket")
def bucket(value: Value, low: Value, high: Value, count: Value) -> int:
    if not (type(value) in NUMBERS and type(low) in NUMBERS and type(high) in NUMBERS):
        for operand in (value, low, high):
            number("bucket", operand)
    if type(count) is not int or count < 1:
        raise needs("bucket", "a positive integer as its number of bins", count)
    if not low < high:
        raise ALispError(f"`bucket` needs its low bound below its high one, but got {brief(low)} and {brief(high)}")
    if value <= low:
        return 0
    if value >= high:
        return count - 1
    try:
        index = int((value - low) * count / (high - low))
    except (OverflowError, ValueError):
        raise ALispError("overflow in `bucket`: its bounds are too far apart") from None
    return index if index < count else count - 1
