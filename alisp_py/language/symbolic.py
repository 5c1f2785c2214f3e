"""Expressions that stand for values, and their evaluation in one state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from alisp_py.diagnostics import ALispError, Span
from alisp_py.language.ir import Function
from alisp_py.language.runtime import trace_line, visible, with_location
from alisp_py.syntax.data import Value

Known = dict[Any, Value]  # the values of expressions in one state


@dataclass(eq=False, slots=True)
class Symbolic:
    """A function of some operands. One with no function is a *register*: it holds a value from an earlier step."""

    function: Callable[..., Value] | None
    operands: tuple[Value, ...] = ()
    blanked: Value = None  # its value with blanks for numbers; None if that is not known, or has no blank
    place: tuple[Function, Span] | None = None
    _inner: list[tuple[int, Symbolic]] = field(init=False)

    def __post_init__(self) -> None:
        self._inner = [(at, each) for at, each in enumerate(self.operands) if type(each) is Symbolic]

    def inner(self) -> list[Symbolic]:
        return [each for _, each in self._inner]

    def computed(self, known: Known) -> Value:
        """It must not be among the known yet."""
        operands = [*self.operands]
        for at, each in self._inner:
            operands[at] = known[each] if each in known else each.computed(known)
        try:
            value = known[self] = self.function(*operands)  # type: ignore[misc]
        except (ALispError, RecursionError) as error:
            located = with_location(error)
            raise located.at(visible(self.place[1]), [trace_line(*self.place)]) if self.place else located from None
        return value


def substituted(value: Any, evaluate: Callable[[Symbolic], Value]) -> Any:
    """A value, or plain tuples of them, with each expression replaced."""
    if type(value) is tuple:
        return tuple([substituted(each, evaluate) for each in value])
    return evaluate(value) if type(value) is Symbolic else value


def as_expression(value: Any) -> Any:
    """Plain tuples that hold expressions become one."""
    return Symbolic(_tuple, tuple(map(as_expression, value))) if type(value) is tuple and is_symbolic(value) else value


def _tuple(*values: Value) -> tuple[Value, ...]:
    return values


def is_symbolic(value: Any) -> bool:
    """Whether a value, or plain tuples of them, hold an expression."""
    return any(map(is_symbolic, value)) if type(value) is tuple else type(value) is Symbolic
