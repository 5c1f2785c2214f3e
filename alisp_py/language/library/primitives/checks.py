"""The checks of a primitive's arguments, and the bounds on what it builds."""

from __future__ import annotations

import math
from collections.abc import Collection

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.primitives.registry import NUMBERS, Primitive, primitive
from alisp_py.syntax.data import MAX_TEXT, Cons, Symbol, Value, brief, is_keyword, split

MAX_INTEGER_BITS = 65_536
MAX_LENGTH = 1_000_000


def needs(name: str, wanted: str, value: Value) -> ALispError:
    return ALispError(f"`{name}` needs {wanted}, but got {brief(value)}")


def number(name: str, value: Value) -> Value:
    if type(value) not in NUMBERS:
        raise needs(name, "a number", value)
    return value


@primitive("%integer")
def integer(name: str, value: Value) -> int:
    if type(value) is not int:
        raise needs(name, "an integer", value)
    return value


def natural(name: str, value: Value) -> int:
    if type(value) is not int or value < 0:
        raise needs(name, "an integer that is not negative", value)
    return value


@primitive("%list")
def any_list(name: str, value: Value) -> Value:
    if value is not None and not isinstance(value, Cons):
        raise needs(name, "a list", value)
    return value


def items_of(name: str, value: Value) -> list[Value]:
    """The elements of a proper list."""
    items, tail = split(value)
    if tail is not None:
        raise needs(name, "a list that ends in nil" if items else "a list", value)
    return items


def calculate(name: str, operation: Primitive, *operands: Value) -> Value:
    """The operation's result as a Lisp number: finite, real, within bounds, and an integer if it can be."""
    for operand in operands:
        number(name, operand)
    try:
        result = operation(*operands)
    except ZeroDivisionError:
        raise ALispError(f"division by zero in `{name}`") from None
    except OverflowError:
        result = math.inf
    except ValueError:
        result = math.nan
    if type(result) is complex or result != result:
        raise ALispError(f"`{name}` has no real value for {' and '.join(map(brief, operands))}")
    if type(result) is float:
        if math.isinf(result):
            raise ALispError(f"overflow in `{name}`: the result is too large for a float")
        return result
    check_bits(name, max(result.numerator.bit_length(), result.denominator.bit_length()))
    return result.numerator if result.denominator == 1 else result


def check_bits(name: str, bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise ALispError(f"the result of `{name}` is too large: an integer can have {MAX_INTEGER_BITS:,} bits")


def check_length(name: str, length: int) -> None:
    if length > MAX_LENGTH:
        raise ALispError(f"the result of `{name}` is too long: a list can have {MAX_LENGTH:,} elements")


def check_text(name: str, length: int) -> None:
    if length > MAX_TEXT:
        raise ALispError(f"the result of `{name}` is too long: a string can have {MAX_TEXT:,} characters")


def options(arguments: Collection[Value], allowed: Collection[str] | None) -> dict[str, Value]:
    """Keyword arguments by name; the first of two wins. `allowed` is None to accept any."""
    if len(arguments) % 2:
        raise ALispError(f"keyword arguments come in pairs, but {brief(list(arguments)[-1])} has no partner")
    found: dict[str, Value] = {}
    pending = iter(arguments)
    for key, value in zip(pending, pending, strict=True):
        if not isinstance(key, Symbol) or (allowed is not None and not (is_keyword(key) and key.name in allowed)):
            hints = [f"the keywords here are {' '.join(allowed)}"] if allowed else []
            raise ALispError(f"{brief(key)} is not a keyword that this function takes", hints=hints)
        found.setdefault(key.name, value)
    return found
