"""What the text of one atom means: a number, a string or a symbol, or syntax that is left out."""

from __future__ import annotations

import math
import re
import unicodedata
from decimal import Decimal
from fractions import Fraction

from alisp_py.diagnostics import ALispError
from alisp_py.syntax.data import Value, symbol

MAX_DIGITS = 20_000

NUMBER = re.compile(
    r"[+-]?(?:(?P<integer>\d+\.?)|(?P<ratio>\d+/\d+)|(?:\d+(?:\.\d*)?|\.\d+)(?:[esfdl][+-]?\d+)?)", re.ASCII
)
_PLAIN_SYMBOL = re.compile(r":?[a-z0-9+\-*/<>=!?%&_$^~@.]+")
_RADIXES = {"#b": 2, "#o": 8, "#x": 16}
_SHARP_SYNTAX = {
    "#\\": ("characters", 'use a string or a symbol, such as "a"'),
    "#": ("vectors", "use a list: '(1 2 3)"),
    "#+": ("feature expressions", "comment the form out with ; or #| |#"),
    "#-": ("feature expressions", "comment the form out with ; or #| |#"),
    "#:": ("uninterned symbols", "use (gensym)"),
    "#.": ("forms evaluated by the reader", "use defconstant"),
    "#c": ("complex numbers", "use a list of two numbers"),
}


def unix_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def parse_string(text: str) -> str:
    content = re.sub(r"\\(.)", r"\1", unix_newlines(text[1:-1]), flags=re.DOTALL)
    return "".join((content, ""))  # a new object even for one character, as no two literals are `eq`


def parse_atom(text: str) -> Value:
    name = text.lower()
    if number := NUMBER.fullmatch(name):
        return _parse_number(name, number.lastgroup)
    if name.startswith("#"):
        return _parse_sharp(name)
    if not _PLAIN_SYMBOL.fullmatch(name):
        _check_symbol(name)
    if name != "." and not name.strip("."):
        raise ALispError("a name cannot be made of dots alone")
    return None if name == "nil" else symbol(name)


def _parse_number(text: str, kind: str | None) -> Value:
    if kind is None:
        number = float(re.sub("[sfdl]", "e", text))
        if math.isinf(number):
            raise ALispError("this number is too large for a float")
        return number
    numerator, _, denominator = text.partition("/")
    ratio_over = _parse_integer(denominator or "1")
    if not ratio_over:
        raise ALispError("this ratio divides by zero")
    ratio = Fraction(_parse_integer(numerator), ratio_over)
    return ratio.numerator if ratio.denominator == 1 else ratio


def _parse_integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise ALispError(f"this number has more than {MAX_DIGITS:,} digits")
    return int(Decimal(digits))  # int() alone stops at 4,300 digits


def _parse_sharp(name: str) -> int:
    if radix := _RADIXES.get(name[:2]):
        if not re.fullmatch(f"[+-]?[{'0123456789abcdef'[:radix]}]{{1,{MAX_DIGITS}}}", name[2:]):
            raise ALispError(f"`{name[:2]}` must be followed by an integer in base {radix}")
        return int(name[2:], radix)
    what, hint = _SHARP_SYNTAX.get(name[:2], ("", "the syntax with # is #'f, #| |#, #b, #o and #x"))
    hints = [hint, "a comment starts with ;"] if name == "#" else [hint]
    raise ALispError(f"the syntax `{name[:2]}`{what and f' for {what}'} is left out of ALisp", hints=hints)


def _check_symbol(name: str) -> None:
    for character in name:
        category = unicodedata.category(character)
        if category in ("Pi", "Pf") or character in "\u00b4\u201a\u201e\u2032\u2033":
            raise ALispError(
                f"{character} is a typographic quote, as pasted from a document", hints=["type a plain ' or \" instead"]
            )
        if character != "-" and (category == "Pd" or character == "\u2212"):
            raise ALispError(
                f"{character} is a typographic dash, as pasted from a document", hints=["type a plain - instead"]
            )
        if not character.isprintable():
            raise ALispError(f"the invisible character U+{ord(character):04X} cannot be part of a name")
        if character in "|\\":
            raise ALispError(f"escaping a name with `{character}` is left out of ALisp")
        if character in "[]{}":
            raise ALispError(f"`{character}` has no meaning in ALisp", hints=["a list is written '(1 2 3)"])
    if ":" in name[1:] or name == ":":
        raise ALispError("packages are left out of ALisp: a colon can only start a keyword, such as :test")
