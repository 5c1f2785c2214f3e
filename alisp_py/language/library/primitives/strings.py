"""Strings and the names of symbols. As in Common Lisp, a symbol's name is in upper case."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from itertools import takewhile

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.primitives.checks import check_text, needs
from alisp_py.language.library.primitives.lists import append
from alisp_py.language.library.primitives.registry import Primitive, family, primitive
from alisp_py.syntax.atoms import parse_atom
from alisp_py.syntax.data import Symbol, T, Value, brief, show, show_atom, symbol


def _readable_atom(value: Value) -> str:
    """An atom as `prin1` writes it."""
    return show_atom(value).upper() if value is None or isinstance(value, Symbol) else show_atom(value)


def _name_or_text(name: str, value: Value) -> str:
    if type(value) is str:
        return value
    if value is not None and not isinstance(value, Symbol):
        raise needs(name, "a string or a symbol", value)
    return _readable_atom(value).removeprefix("#").removeprefix(":")


def _text(name: str, value: Value) -> str:
    if type(value) is not str:
        raise needs(name, "a string", value)
    return value


_CONVERSIONS: dict[str, Callable[[str], str]] = {
    "string": str,
    "symbol-name": str,
    "string-upcase": str.upper,
    "string-downcase": str.lower,
    "string-capitalize": lambda text: re.sub(r"[^\W_]+", lambda word: word[0].capitalize(), text),
}


@family(_CONVERSIONS)
def _conversion(name: str, convert: Callable[[str], str]) -> Primitive:
    return lambda value: convert(_name_or_text(name, value))


@family({"string-trim": str.strip, "string-left-trim": str.lstrip, "string-right-trim": str.rstrip})
def _trimming(name: str, strip: Callable[[str, str], str]) -> Primitive:
    return lambda characters, value: strip(_name_or_text(name, value), _text(name, characters))


_ORDERS = operator.eq, operator.ne, operator.lt, operator.gt, operator.le, operator.ge
_EXACT = "=", "/=", "<", ">", "<=", ">="
_CASELESS = "-equal", "-not-equal", "-lessp", "-greaterp", "-not-greaterp", "-not-lessp"


@family({f"string{ending}": holds for ending, holds in zip(_EXACT + _CASELESS, 2 * _ORDERS, strict=True)})
def _comparison(name: str, holds: Callable[[str, str], bool]) -> Primitive:
    fold: Callable[[str], str] = str.lower if name.endswith(_CASELESS) else str

    def compare(left: Value, right: Value) -> Value:
        texts = [fold(_name_or_text(name, value)) for value in (left, right)]
        if not holds(*texts):
            return None
        # Every comparison but equality gives the first index at which the strings differ.
        return T if holds is operator.eq else sum(takewhile(bool, map(operator.eq, *texts)))

    return compare


@primitive("concatenate")
def concatenate(kind: Value, *parts: Value) -> Value:
    if kind is symbol("list"):
        return append(*parts, None)
    if kind is not symbol("string"):
        raise needs("concatenate", "the type 'string or 'list", kind)
    texts = [_text("concatenate", part) for part in parts if part is not None]
    check_text("concatenate", sum(map(len, texts)))
    return "".join(texts)


@primitive("princ-to-string")
def princ_to_string(value: Value) -> str:
    return show(
        value, lambda atom: _name_or_text("princ", atom) if isinstance(atom, Symbol | str) else _readable_atom(atom)
    )


@primitive("prin1-to-string", "write-to-string")
def prin1_to_string(value: Value) -> str:
    return show(value, _readable_atom)


@primitive("parse-integer")
def parse_integer(text: Value) -> Value:
    if not re.fullmatch(r"\s*[+-]?[0-9]+\s*", _text("parse-integer", text)):
        raise needs("parse-integer", "a string of digits", text)
    return parse_atom(text.strip())


@primitive("intern")
def intern(name: Value, package: Value = None) -> Value:
    if package is not None and _name_or_text("intern", package).lower() != "keyword":
        raise needs("intern", ":keyword or nothing as its package", package)
    text = ("" if package is None else ":") + _text("intern", name)
    found = parse_atom(text) if re.fullmatch(r"""(?!\.$)[^\s()'`,";]+""", text) else ""
    if found is not None and not isinstance(found, Symbol):
        raise ALispError(f"{brief(name)} cannot be the name of a symbol")
    return found


@primitive("gensym", "make-symbol")
def gensym(name: Value = "g") -> Symbol:
    return Symbol(f"#:{_text('gensym', name).lower()}")
