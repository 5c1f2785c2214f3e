"""Lisp data. Code is data too: the lists that the reader makes remember where they stood.

nil is None, and t is the symbol T: no Python bool is ever a Lisp value. Numbers are int, Fraction and
float; strings are str.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from alisp_py.diagnostics import ALispError, Span

Value: TypeAlias = Any

MAX_TEXT = 4_000_000  # characters in a string, or in a printed value
_PREFIXES = {"quote": "'", "function": "#'", "quasiquote": "`", "unquote": ",", "unquote-splicing": ",@"}


class Symbol:
    """A name, compared by identity. `symbol` gives the interned one; `Symbol(name)` is a fresh one."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return symbol, (self.name,)


class Builtin(Symbol):
    """The name of a built-in operator in a derived form: it holds even if the program redefines the name."""

    __slots__ = ()


_symbols: dict[str, Symbol] = {}


def symbol(name: str) -> Symbol:
    """The one symbol of this lower-case name. A keyword's name starts with its colon."""
    return _symbols.get(name) or _symbols.setdefault(name, Symbol(name))


T = symbol("t")


def is_keyword(value: Value) -> bool:
    return type(value) is Symbol and value.name.startswith(":")


class Cons:
    """An immutable pair. `==` is Lisp's `equal`, and iterating gives the elements of a proper list."""

    __slots__ = ("car", "cdr", "_hash")  # noqa: RUF023
    _hash: int

    def __init__(self, car: Value, cdr: Value) -> None:
        self.car = car
        self.cdr = cdr

    def __iter__(self) -> Iterator[Value]:
        return iter(elements(self))

    def __eq__(self, other: object) -> bool:
        return equal(self, other)

    def __hash__(self) -> int:
        # A loop, as lists are longer than Python's stack is deep.
        unhashed: list[Cons] = []
        rest: Value = self
        while isinstance(rest, Cons) and not hasattr(rest, "_hash"):
            unhashed.append(rest)
            rest = rest.cdr
        result = rest._hash if isinstance(rest, Cons) else hash(rest)
        for pair in reversed(unhashed):
            result = pair._hash = hash((pair.car, result))
        return result

    def __repr__(self) -> str:
        return show(self)


class Located(Cons):
    """A pair made by the reader. `span` covers the list from this pair on; `car_span` covers the element."""

    __slots__ = ("car_span", "span")

    def __init__(self, car: Value, cdr: Value, span: Span, car_span: Span) -> None:
        self.car = car
        self.cdr = cdr
        self.span = span
        self.car_span = car_span


def is_annotation_keyword(value: Value) -> bool:
    return is_keyword(value) and ("depend" in value.name or "pseudo" in value.name)


def is_annotated(form: Value) -> bool:
    holds_form = isinstance(form, Cons) and isinstance(form.car, Cons)
    return holds_form and isinstance(form.cdr, Cons) and is_annotation_keyword(form.cdr.car)


def equal(left: Value, right: Value, same_atom: Callable[[Value, Value], bool] | None = None) -> bool:
    """Lisp's `equal`: unlike Python's `==`, it tells 1 from 1.0. `same_atom` may accept more atoms as the same."""
    pending = [(left, right)]
    met: set[tuple[int, int]] = set()  # shared sublists are compared once
    while pending:
        left, right = pending.pop()
        while left is not right and isinstance(left, Cons) and isinstance(right, Cons):
            if left.car is not right.car and (pair := (id(left.car), id(right.car))) not in met:
                met.add(pair)
                pending.append((left.car, right.car))
            left, right = left.cdr, right.cdr
        if not (
            left is right or (type(left) is type(right) and left == right) or (same_atom and same_atom(left, right))
        ):
            return False
    return True


def lisp_list(values: Iterable[Value], tail: Value = None) -> Value:
    for value in reversed([*values]):
        tail = Cons(value, tail)
    return tail


def split(value: Value) -> tuple[list[Value], Value]:
    """The elements of a list, and what ends it: nil, unless it is dotted or no list at all."""
    items = []
    while isinstance(value, Cons):
        items.append(value.car)
        value = value.cdr
    return items, value


def elements(value: Value) -> list[Value]:
    """The elements of a proper list."""
    items, tail = split(value)
    if tail is not None:
        raise ALispError(
            "a dotted list stands where a proper list is needed" if items else f"{brief(value)} is not a list"
        )
    return items


def show_atom(value: Value) -> str:
    if type(value) is Symbol:
        return value.name
    if type(value) is int and value.bit_length() < 64:
        return str(value)
    if value is None:
        return "nil"
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, float):
        return _show_float(value)
    if isinstance(value, int):
        return str(Decimal(value))  # str() alone stops at 4,300 digits
    if isinstance(value, Fraction):
        return f"{show_atom(value.numerator)}/{show_atom(value.denominator)}"
    return str(value)


def _show_float(value: float) -> str:
    """The shortest digits that read back, with an exponent outside Common Lisp's range for plain notation."""
    digits = Decimal(repr(value))
    if not value or 1e-3 <= abs(value) < 1e7 or not digits.is_finite():
        return repr(value)
    mantissa, _, exponent = f"{digits.normalize():e}".partition("e")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}e{int(exponent)}"


def _prefix(form: Cons) -> str | None:
    """The mark that the reader would make this list from, if there is one."""
    is_pair = isinstance(form.cdr, Cons) and form.cdr.cdr is None
    return _PREFIXES.get(form.car.name) if is_pair and isinstance(form.car, Symbol) else None


def _printed(value: Value, atom: Callable[[Value], str], limit: int, *, prefixes: bool = False) -> str:
    """The value's text, abandoned once it is longer than `limit`. A loop, as data can nest without bound."""
    pieces: list[str] = []
    tails: list[Value] = []
    length = 0
    while length <= limit:
        if prefixes and isinstance(value, Cons) and (piece := _prefix(value)):
            value = value.cdr.car
        elif isinstance(value, Cons):
            piece = "("
            tails.append(value.cdr)
            value = value.car
        else:
            piece = atom(value)
            while tails and not isinstance(tails[-1], Cons):
                tail = tails.pop()
                piece += ")" if tail is None else f" . {atom(tail)})"
            if not tails:
                return "".join(pieces) + piece
            piece += " "
            value, tails[-1] = tails[-1].car, tails[-1].cdr
        pieces.append(piece)
        length += len(piece)
    return "".join(pieces)


def show(value: Value, atom: Callable[[Value], str] = show_atom) -> str:
    """The value as Lisp prints it; for data, text that reads back as an equal value."""
    text = _printed(value, atom, MAX_TEXT) if isinstance(value, Cons) else atom(value)
    if len(text) > MAX_TEXT:
        raise ALispError(f"this value is too large to print: the limit is {MAX_TEXT:,} characters")
    return text


def brief(value: Value, width: int = 60) -> str:
    """The value as a person would write it, cut to fit in a message."""
    text = _printed(value, show_atom, width, prefixes=True)
    return text if len(text) <= width else text[: width - 3] + "..."
