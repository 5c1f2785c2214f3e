"""The table of primitives. One that is a single expression is entered directly, as a lambda."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, TypeAlias, TypeVar

from alisp_py.syntax.data import Value

NUMBERS = frozenset({int, float, Fraction})

Primitive: TypeAlias = Callable[..., Value]
PRIMITIVES: dict[str, Primitive] = {}

_Function = TypeVar("_Function", bound=Primitive)


def primitive(*names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        PRIMITIVES.update(dict.fromkeys(names, function))
        return function

    return register


def family(operations: Mapping[str, Any]) -> Callable[[Callable[[str, Any], Primitive]], None]:
    """Registers what the decorated function makes of each name and its operation."""
    return lambda make: PRIMITIVES.update({name: make(name, operation) for name, operation in operations.items()})
