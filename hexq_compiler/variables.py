"""The variables of the state, with their values in order. A single integer is unpacked into its digits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import isqrt
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from alisp_py.mdp.arrays import NONE, Ints
from alisp_py.syntax.data import show
from hexq_compiler.experience import Experience
from hexq_compiler.groups import Groups
from hexq_compiler.transitions import Transitions
from hexq_compiler.world import Values

MOST_GAPS = 256  # integers between a variable's values that are listed though not seen, so that differences hold
MOST_PACKED = 10**9  # values of an integer whose divisors are searched


class StateVariable(NamedTuple):
    """Its name, the Lisp that reads it, its values by their numbers, and its index as the world declares it.

    A digit of the world's one integer has a `stride` and a `radix`, and needs a feature of its own.
    """

    name: str
    form: str
    values: Sequence[Any]
    declared: int = 0
    stride: int = 0
    radix: int = 0

    @property
    def key(self) -> tuple[int, int]:
        """What stays the same when more of its values are met."""
        return self.declared, self.stride

    @property
    def is_integer(self) -> bool:
        return all(type(value) is int for value in self.values)

    @property
    def is_range(self) -> bool:
        """Whether its values are successive integers, so that their numbers differ as they do."""
        return type(self.values) is range

    def numbers(self) -> dict[Any, int]:
        return {value: number for number, value in enumerate(self.values)}

    def encode(self, values: Iterable[Any]) -> Ints:
        """The numbers of these values, or NONE for those that it does not have."""
        numbers = self.numbers()
        return np.array([numbers.get(value, NONE) for value in values])

    def decode(self, numbers: Ints) -> list[Any]:
        """The values that have these numbers. A range goes on beyond its ends."""
        if self.is_range:
            return [self.values[0] + each for each in numbers.tolist()]
        return [self.values[each] for each in numbers.tolist()]

    def read(self, values: Values) -> Any:
        """Its value, given those of the world's variables."""
        packed: Any = values[0]
        return packed // self.stride % self.radix if self.stride else values[self.declared]


def sort_key(values: Iterable[Any]) -> list[tuple[bool, Any]]:
    """Puts values in an order that does not depend on which were met first."""
    return [(False, value) if isinstance(value, Real) else (True, show(value)) for value in values]


def variables_as_met(experience: Experience) -> list[StateVariable]:
    """With their values numbered as the experience has them."""
    named = zip(experience.world.variables, experience.codes, strict=True)
    return [StateVariable(name, form, list(codes), index) for index, ((name, form), codes) in enumerate(named)]


def variables_in_order(experience: Experience) -> tuple[list[StateVariable], Transitions]:
    """The variables with their values sorted, and the experience in those terms."""
    steps, variables = experience.transitions(), variables_as_met(experience)
    columns = list(steps.values)
    if digits := _digits(experience, steps):
        variables, columns = digits, columns * len(digits)
    for index, variable in enumerate(variables):
        values: Sequence[Any] = sorted(set(variable.values), key=lambda value: sort_key([value]))
        if variable.is_integer and values[-1] - values[0] < len(values) + MOST_GAPS:
            values = range(values[0], values[-1] + 1)
        variables[index] = variable._replace(values=values)
        columns[index] = variables[index].encode(variable.values)[columns[index]]
    return variables, steps._replace(values=np.array(columns))


def _digits(experience: Experience, steps: Transitions) -> list[StateVariable]:
    """The finest mixed-radix reading of a lone integer observation in which no step carries from digit to digit."""
    size = int(getattr(experience.world.environment.gym.observation_space, "n", 0))
    whole, *others = variables_as_met(experience)
    if others or whole.form != "(obs)" or not whole.is_integer or not 0 <= min(whole.values) < size < MOST_PACKED:
        return []
    numbers, steps = np.array(whole.values)[steps.values[0]], steps.take(~steps.ended)
    old, new = numbers[steps.before], numbers[steps.after]
    alike = Groups(steps.action, new - old)
    divisors = {each for low in range(2, isqrt(size) + 1) if size % low == 0 for each in (low, size // low)}
    strides = _longest_chain([each for each in divisors if not alike.varies(new // each - old // each).any()], size)

    def is_constant(low: int, high: int) -> Any:
        return np.array_equal(old % high // low, new % high // low)

    # Nothing shows where one constant digit ends and the next begins.
    triples = zip(strides, strides[1:], strides[2:], strict=False)
    strides = [1, *(middle for low, middle, high in triples if not is_constant(low, high)), size]
    digits = [
        StateVariable(f"digit-{index}", "", [value % high // low for value in whole.values], index, low, high // low)
        for index, (low, high) in enumerate(pairwise(strides))
    ]
    return digits if len(digits) > 1 else []


def _longest_chain(divisors: list[int], size: int) -> list[int]:
    """The most of the divisors of which each divides the next, between 1 and the size."""
    chains = [[1]]
    for divisor in sorted([*divisors, size]):
        chains.append([*max((chain for chain in chains if divisor % chain[-1] == 0), key=len), divisor])
    return chains[-1]
