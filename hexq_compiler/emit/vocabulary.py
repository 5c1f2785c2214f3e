"""The world's own words for its variables, values and actions, and the pieces of Lisp that are made of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from numbers import Real
from typing import Any

from alisp_py import Program
from alisp_py.syntax.data import show
from hexq_compiler.levels import AbstractState, Level
from hexq_compiler.transitions import State
from hexq_compiler.variables import StateVariable, sort_key


def literal(value: Any) -> str:
    return show(value) if value is None or isinstance(value, Real | str) else f"'{show(value)}"


def item(variable: StateVariable) -> str:
    """How an annotation lists it."""
    return (
        variable.name if variable.form == f"({variable.name})" and variable.name not in ("obs", "t") else variable.form
    )


def equals(variable: StateVariable, other: str) -> str:
    return f"({'=' if variable.is_integer else 'equal'} {variable.form} {other})"


def is_among(variables: Sequence[StateVariable], rows: Iterable[Sequence[Any]]) -> str:
    """A test that the variables have the values of one of the rows."""
    rows = sorted(rows, key=sort_key)
    if len(rows) == 1:
        return conjunction([equals(each, literal(value)) for each, value in zip(variables, rows[0], strict=True)])
    if len(variables) > 1:
        listed = " ".join(f"({' '.join(map(show, row))})" for row in rows)
        return f"(member (list {' '.join(each.form for each in variables)}) '({listed}) :test #'equal)"
    test = "" if variables[0].is_integer else " :test #'equal"
    return f"(member {variables[0].form} '({' '.join(show(row[0]) for row in rows)}){test})"


def conjunction(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"(and {' '.join(tests)})"


def call(name: str, arguments: Iterable[str] = ()) -> str:
    return f"(call {' '.join([name, *arguments])})"


def listed(items: Sequence[str]) -> str:
    return f"'({' '.join(items)})" if items else "nil"


def annotated(form: str, reward: Sequence[str] | None, completion: Sequence[str], pseudo: str) -> str:
    """The body of a subroutine that ignores what follows it. With no `reward`, the form holds no action."""
    lines = [] if reward is None else [f":reward-depends-on {listed(reward)}"]
    lines += [f":completion-depends-on {listed(completion)}", ":external-depends-on nil"]
    lines = lines if reward or completion else [":depends-on nil"]
    return "(" + "\n".join([form, *lines]) + pseudo + ")"


def pseudo_reward(test: str, amount: float) -> str:
    """The annotation on a line of its own, if there is an amount."""
    return f"\n:pseudo-reward (if {test} {amount:g} 0)" if amount else ""


def in_words(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


class Vocabulary:
    """Its `variables` are all of those given, or some in another `order`."""

    def __init__(self, world: Program, variables: Sequence[StateVariable], order: Sequence[int] = ()) -> None:
        self.world, self._taken = world, set(world.defined_names)
        variables = [variables[each] for each in order] or variables
        self.variables = [self._named_digit(each) if each.stride else each for each in variables]
        self._action_names = world.action_names

    def _named_digit(self, digit: StateVariable) -> StateVariable:
        return digit._replace(name=self.fresh(digit.name), form=f"({self.fresh(digit.name)})")

    def digit_features(self) -> list[str]:
        """The definitions that unpack an integer observation, if it was unpacked."""
        forms = [
            f"(deffeature {name} (mod {f'(floor (obs) {stride})' if stride > 1 else '(obs)'} {radix}))"
            for name, _, _, _, stride, radix in sorted(self.variables, key=lambda each: each.declared)
            if stride
        ]
        return ["\n".join([";; The observation packs these variables into one integer.", *forms])] if forms else []

    def fresh(self, name: str) -> str:
        """The name, numbered if the world has a use for it already."""
        return next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in self._taken)

    def action(self, action: int) -> Any:
        """As the environment has it."""
        return self.world.environment.actions[action]

    def action_name(self, action: int) -> str:
        plain = self.action(action)
        return self._action_names.get(plain, str(plain)) if type(plain) is int else _nested(plain)

    def action_form(self, action: int) -> str:
        name = self.action_name(action)
        return f"(action {name})" if name.lstrip("-").isdigit() else f"(action '{name})"

    def declared_order(self, indices: Iterable[int]) -> list[int]:
        """These variables, in the order in which the world declares them."""
        return sorted(indices, key=lambda index: self.variables[index].declared)

    def values(self, part: State, start: int = 0) -> tuple[Any, ...]:
        """In declared order, the values in the part of a state that begins at index `start`."""
        indices = self.declared_order(range(start, start + len(part)))
        return tuple(self.variables[index].values[part[index - start]] for index in indices)

    def own(self, level: Level) -> list[StateVariable]:
        return [self.variables[index] for index in self.declared_order(range(level.start, level.width))]

    def own_names(self, level: Level) -> list[str]:
        return [variable.name for variable in self.own(level)]

    def region(self, level: Level | None) -> list[StateVariable]:
        """A level's region as a variable, if it has more than one."""
        if level is None or level.region_count == 1:
            return []
        name = self.fresh("-".join([*self.own_names(level), "region"]))
        return [StateVariable(name, f"({name})", range(level.region_count))]

    def abstract_variables(self, level: Level) -> list[StateVariable]:
        return [*self.region(level.below), *self.own(level)]

    def abstract_values(self, level: Level, abstract: AbstractState) -> tuple[Any, ...]:
        region = abstract[:1] if level.below and level.below.region_count > 1 else ()
        return (*region, *self.values(abstract[1:], level.start))


def _nested(action: Any) -> str:
    return f"({' '.join(map(_nested, action))})" if isinstance(action, tuple) else str(action)
