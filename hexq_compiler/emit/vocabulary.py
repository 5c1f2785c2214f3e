"""The world's own words for its variables, values and actions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

from alisp_py import Program
from alisp_py.syntax.data import show
from hexq_compiler.exits import Model
from hexq_compiler.experience import State
from hexq_compiler.levels import Level, Place


class Term(NamedTuple):
    """A variable or a region: its name, the Lisp that reads it, and its values by their numbers."""

    name: str
    form: str
    values: Sequence[Any]

    @property
    def item(self) -> str:
        """How an annotation lists it."""
        return self.name if self.form == f"({self.name})" != "(obs)" else self.form

    def equals(self, other: str) -> str:
        return f"({'=' if all(type(value) is int for value in self.values) else 'equal'} {self.form} {other})"


def literal(value: Any) -> str:
    return show(value) if value is None or isinstance(value, Real | str) else f"'{show(value)}"


def sort_key(values: Iterable[Any]) -> list[tuple[bool, Any]]:
    """Puts values in an order that does not depend on which were met first."""
    return [(False, value) if isinstance(value, Real) else (True, show(value)) for value in values]


def is_among(terms: Sequence[Term], rows: Iterable[Sequence[Any]]) -> str:
    """A test that the terms have the values of one of the rows."""
    rows = sorted(rows, key=sort_key)
    if len(rows) == 1:
        return conjunction([term.equals(literal(value)) for term, value in zip(terms, rows[0], strict=True)])
    if len(terms) > 1:
        listed = " ".join(f"({' '.join(map(show, row))})" for row in rows)
        return f"(member (list {' '.join(term.form for term in terms)}) '({listed}) :test #'equal)"
    test = "" if all(type(value) is int for value in terms[0].values) else " :test #'equal"
    return f"(member {terms[0].form} '({' '.join(show(row[0]) for row in rows)}){test})"


def conjunction(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"(and {' '.join(tests)})"


def in_words(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


class Vocabulary:
    def __init__(self, world: Program, model: Model) -> None:
        self.world, self.order = world, model.order
        self._taken = set(world.defined_names)
        named = zip(model.experience.world.variables, model.experience.codes, strict=True)
        self.variables = [Term(name, form, list(codes)) for (name, form), codes in named]

    def fresh(self, name: str) -> str:
        """The name, numbered if the world has a use for it already."""
        return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in self._taken)

    def action_number(self, action: int) -> int:
        return self.world.environment.actions[action]

    def action_name(self, action: int) -> str:
        number = self.action_number(action)
        return self.world.action_names.get(number, str(number))

    def action_form(self, action: int) -> str:
        quote = "'" if self.action_number(action) in self.world.action_names else ""
        return f"(action {quote}{self.action_name(action)})"

    def _positions(self, start: int, stop: int) -> list[int]:
        """These positions of a state, in the order in which the world declares their variables."""
        return sorted(range(start, stop), key=self.order.__getitem__)

    def terms(self, start: int, stop: int) -> list[Term]:
        return [self.variables[self.order[position]] for position in self._positions(start, stop)]

    def values(self, part: State, start: int = 0) -> tuple[Any, ...]:
        """The values of the `terms` in the part of a state that begins at position `start`."""
        positions = self._positions(start, start + len(part))
        return tuple(self.variables[self.order[position]].values[part[position - start]] for position in positions)

    def own_names(self, level: Level) -> list[str]:
        return [term.name for term in self.terms(level.start, level.width)]

    def region(self, level: Level | None) -> list[Term]:
        """The term for a level's region, if it has more than one."""
        if level is None or level.region_count == 1:
            return []
        name = self.fresh("-".join([*self.own_names(level), "region"]))
        return [Term(name, f"({name})", range(level.region_count))]

    def place_terms(self, level: Level) -> list[Term]:
        return [*self.region(level.below), *self.terms(level.start, level.width)]

    def place_values(self, level: Level, place: Place) -> tuple[Any, ...]:
        region = place[:1] if level.below and level.below.region_count > 1 else ()
        return (*region, *self.values(place[1:], level.start))
