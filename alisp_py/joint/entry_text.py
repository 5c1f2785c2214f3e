"""Values as the names of entries have them. Values that are equal must print alike, in every process."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from alisp_py.syntax.data import Value, show, show_atom

_STRING_OR_NEGATIVE_ZERO = re.compile(r'("(?:[^"\\]|\\.)*+")|(?<![^ (\[])-0\.0(?![^ )\]])')


def text_of(values: Iterable[Value]) -> str:
    return _text(*values)


def without_negative_zeros(text: str) -> str:
    """A name from a file, which may have a zero with its sign. Strings stay as they are."""
    return _STRING_OR_NEGATIVE_ZERO.sub(lambda found: found[1] or "0.0", text) if "-0.0" in text else text


@lru_cache(4096, typed=True)  # the options of a menu share most of their texts
def _text(*values: Value) -> str:
    return " ".join([show(value, _atom) for value in values])


def _atom(value: Value) -> str:
    return show_atom(value + 0.0 if type(value) is float else value)
