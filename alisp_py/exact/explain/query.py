"""What `explain` is asked: a choice, and the values that features and variables must have there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real
from typing import Any

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.exact.descriptions import features_in, globals_in, listing, named
from alisp_py.joint.task import Task
from alisp_py.language.machine import Choosing
from alisp_py.language.python_functions import to_lisp
from alisp_py.syntax.data import Cons, Value, brief, equal, symbol
from alisp_py.syntax.reader import read_datum

MAX_LISTED = 1000


class ChoiceQuery:
    def __init__(self, task: Task, label: str, where: Mapping[str, Any]) -> None:
        self.task, self.label, choices = task, label.lower(), task.require_root().choices
        if symbol(self.label) not in choices:
            labels = [each.name for each in choices]
            hints = suggest(self.label, labels) or [f"the labels are {', '.join(labels) or 'none'}"]
            raise ALispError(f"there is no choice labelled `{label}`", hints=hints)
        self.choice = choices[symbol(self.label)]
        function = self.choice.scope.function
        self.locals = {each.name.name for each in (*function.variables, *function.free) if each.name}
        names = {*task.states.variables, *map(str, (*task.linked.features, *task.definitions.globals)), *self.locals}
        names.update(task.states.turn_names)
        self.names = sorted(name for name in names if not name.startswith("#:"))
        self.conditions = {self.known(name): _as_lisp(name, given) for name, given in where.items()}

    def known(self, name: str) -> str:
        if name.lower() not in self.names:
            hints = suggest(name.lower(), self.names) or [f"these are: {', '.join(self.names)}"]
            raise ALispError(f"`{name}` is not a feature or a variable at the choice `{self.label}`", hints=hints)
        return name.lower()

    def values(self, choosing: Choosing, state: int) -> dict[str, Value]:
        """Of the features, the globals and the live locals."""
        values = features_in(self.task, state) | globals_in(self.task, choosing.options[0].memory)
        for frame in choosing.options:
            values |= named(zip(frame.point.live, frame.values, strict=False))
        return values

    def holds(self, values: Mapping[str, Value]) -> bool:
        return all(name in values and _same(values[name], value) for name, value in self.conditions.items())

    def may_hold_in(self, state: int) -> bool:
        """By the features alone."""
        features = features_in(self.task, state)
        return all(
            _same(features[name], self.conditions[name])
            for name in features.keys() & self.conditions.keys() - self.locals
        )

    def no_match(self, others: Iterable[Mapping[str, Value]], how: str) -> ALispError:
        """`others` are the values with which the choice was met."""
        met: dict[str, dict[str, None]] = {name: {} for name in self.conditions}
        for values in islice(others, 5 * MAX_LISTED):
            for name in met.keys() & values.keys():
                met[name][brief(values[name])] = None
        hints = [
            f"there `{name}` is {', '.join(sorted(values)[:12])}{', ...' if len(values) > 12 else ''}"
            if values
            else f"`{name}` is no part of the state there, as nothing reads it afterwards"
            for name, values in met.items()
            if brief(self.conditions[name]) not in values
        ]
        with_values = f" with {listing(self.conditions)}" if self.conditions else ""
        return ALispError(f"the choice `{self.label}` {how}{with_values}", self.choice.span, hints=hints)


def _as_lisp(name: str, given: Any) -> Value:
    try:
        value = read_datum(given) if isinstance(given, str) else to_lisp(given)
    except (ALispError, ValueError):
        raise ALispError(f"the value of `{name}` must be one piece of Lisp data, not {given!r}") from None
    return value.cdr.car if isinstance(value, Cons) and value.car is symbol("quote") else value


def _same(found: Value, wanted: Value) -> bool:
    return equal(found, wanted, lambda left, right: isinstance(left, Real) and left == right)
