"""The values that only a running program makes: functions, shared variables and exits in flight."""

from __future__ import annotations

from typing import Any, NamedTuple

from alisp_py.syntax.data import Value, equal, show


class Closure:
    """A function with the values of its free variables. Two made from the same parts are `==`."""

    __slots__ = ("captured", "function")

    def __init__(self, function: Any, captured: tuple[Value, ...] = ()) -> None:
        self.function = function  # as compiled
        self.captured = captured

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Closure)
            and self.function is other.function
            and all(map(equal, self.captured, other.captured))
        )

    def __hash__(self) -> int:
        return hash((self.function, self.captured))

    def __repr__(self) -> str:
        return f"#<function {' '.join([self.function.name, *map(show, self.captured)])}>"


class Cell:
    """A variable that is both captured and assigned. An empty one serves as the identity of a `block`."""

    __slots__ = ("value",)

    def __init__(self, value: Value = None) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "#<variable>"


class Unwind(NamedTuple):
    """A `return-from` on its way out through calls, each of which returns it in place of a value."""

    tag: Value
    value: Value
