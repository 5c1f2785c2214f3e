"""From the value in `(action A)` to the environment's action, and back to text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import isfinite

from alisp_py.diagnostics import ALispError, Span, suggest
from alisp_py.environments.actions import Action, Interval, Shape
from alisp_py.syntax.data import Cons, Symbol, Value, brief, show_atom, symbol


class Actions:
    """`names` are those of `defactions`. They name the values of every discrete part, in order."""

    def __init__(self, shape: Shape, names: Sequence[Symbol] = (), span: Span | None = None) -> None:
        self.shape, self.names = shape, list(names)
        self._positions = {name: position for position, name in enumerate(names)}
        self.met: list[Action] = []  # in the order of their numbers
        self._numbers: dict[Action, int] = {}
        most = max((part.high - part.low + 1 for part in _intervals(shape) if not part.clipped), default=0)
        if len(names) > most:
            has = f"has {most}" if most else "has no discrete ones"
            raise ALispError(f"`defactions` names {len(names)} actions, but the environment {has}", span)

    def number(self, action: Action) -> int:
        """Compiled code knows actions by number. They are numbered as met, since there may be no end to them."""
        number = self._numbers.setdefault(action, len(self.met))
        if number == len(self.met):
            self.met.append(action)
        return number

    def plain(self, value: Value, shape: Shape | None = None) -> Action:
        """The action for a Lisp value. `shape` may be that of a part of the space."""
        shape = self.shape if shape is None else shape
        if isinstance(shape, Interval):
            return self._number(value, shape)
        parts, rest = [], value
        for part in shape:
            if not isinstance(rest, Cons):
                break
            parts.append(self._number(rest.car, part) if type(part) is Interval else self.plain(rest.car, part))
            rest = rest.cdr
        if rest is None and len(parts) == len(shape):
            return tuple(parts)
        raise ALispError(
            f"`{brief(value)}` has the wrong shape: the action needs a list of {len(shape)} here",
            hints=[f"a whole action has the shape {_example(self.shape)}"],
        )

    def text(self, action: Action, shape: Shape | None = None) -> str:
        shape = self.shape if shape is None else shape
        if isinstance(shape, list):
            return f"({' '.join(map(self.text, action, shape))})"
        if not shape.clipped and action - shape.low < len(self.names):
            return self.names[action - shape.low].name
        return show_atom(action)

    def _number(self, value: Value, interval: Interval) -> Action:
        low, high, integral, clipped = interval
        kind = type(value)
        if kind is (int if integral else float) and low <= value <= high:
            return value if integral else value + 0.0
        if not clipped:
            return self._named(value, interval)
        if kind is float and not isfinite(value):
            raise ALispError(f"the action holds {value}, which is not a finite number")
        if kind is int or (kind in (float, Fraction) and not integral):
            return min(max(value, low), high) if integral else float(min(max(value, low), high))
        hints = ["`round` makes one"] if kind in (float, Fraction) else []
        wanted = "an integer" if integral else "a number"
        raise ALispError(f"the action needs {wanted} where it has `{brief(value)}`", hints=hints)

    def _named(self, value: Value, interval: Interval) -> Action:
        low, high = int(interval.low), int(interval.high)
        name = symbol(value.lower()) if isinstance(value, str) else value
        if isinstance(name, Symbol) and name in self._positions and low + self._positions[name] <= high:
            return low + self._positions[name]
        names = [each.name for each in self.names[: high - low + 1]]
        known = (f"{', '.join(names)}, or " if names else "") + f"the integers {low} to {high}"
        hints = []
        if isinstance(name, Symbol):
            hints = suggest(name.name, names) if names else ["(defactions NAME...) names them"]
        raise ALispError(f"`{brief(value)}` is not an action: the actions are {known}", hints=hints)


def _intervals(shape: Shape) -> Iterator[Interval]:
    if isinstance(shape, Interval):
        yield shape
    else:
        for part in shape:
            yield from _intervals(part)


def _example(shape: Shape) -> str:
    if isinstance(shape, Interval):
        return "INTEGER" if shape.integral else "NUMBER"
    return f"(list {' '.join(map(_example, shape[:8]))}{' ...' if len(shape) > 8 else ''})"
