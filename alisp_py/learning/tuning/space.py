"""The open constants as the search sees them: numbers in a unit cube, and lists that have no order."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from alisp_py.joint.task import Task
from alisp_py.language.compilation.open_constants import Alternatives, Bounds, Plain, plain
from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.mdp.arrays import Floats

Constants = dict[str, Plain]


class SearchPoint(NamedTuple):
    coordinates: Floats  # one for each ordered constant
    picks: list[int]  # an element of each unordered one


class Space:
    def __init__(self, domains: Mapping[str, Bounds | Alternatives]) -> None:
        self.domains = domains
        self.initial = {label: plain(domain.initial) for label, domain in domains.items()}
        self._values = {label: _values(domain) for label, domain in domains.items()}
        self.unordered = {label: each for label, each in self._values.items() if _is_unordered(each)}
        self.ordered = [label for label in domains if label not in self.unordered]

    @classmethod
    def of(cls, task: Task) -> Space:
        return cls({label: each.domain for label, each in task.tunable.items()})

    def combinations(self) -> list[Constants] | None:
        """All of them, the initial one first, if they are few enough to try."""
        if not 0 < math.prod(map(len, self._values.values())) <= SETTINGS.most_enumerated:
            return None
        every = [dict(zip(self._values, each, strict=True)) for each in product(*self._values.values())]
        return sorted(every, key=lambda each: each != self.initial)

    def admitted(self, constants: Mapping[str, Plain]) -> Constants:
        """Those that have a label and a value of this space."""
        found = {}
        for label in constants.keys() & self.domains.keys():
            with suppress(ValueError):
                found[label] = plain(self.domains[label].member(constants[label]))
        return found

    def coordinates_of(self, constants: Constants) -> Floats:
        """A constant that has its initial value stands in the middle, as nothing is known of it."""
        coordinates = np.full(len(self.ordered), 0.5)
        for at, label in enumerate(self.ordered):
            value, values, domain = constants[label], self._values[label], self.domains[label]
            if value == self.initial[label]:
                continue
            if values:
                coordinates[at] = (values.index(value) + 0.5) / len(values)
            elif isinstance(domain, Bounds):
                coordinates[at] = (float(value) - domain.low) / (domain.high - domain.low)
        return coordinates

    def constants_at(self, point: SearchPoint) -> Constants:
        """Points are reflected into the cube, so that every point stands for some constants and no region is flat."""
        shares = 1 - np.abs(point.coordinates % 2 - 1)
        found = {label: self._value(label, share) for label, share in zip(self.ordered, shares.tolist(), strict=True)}
        found |= {label: values[at] for (label, values), at in zip(self.unordered.items(), point.picks, strict=True)}
        return {label: found[label] for label in self.domains}

    def _value(self, label: str, share: float) -> Plain:
        values, domain = self._values[label], self.domains[label]
        if values:
            return values[min(int(share * len(values)), len(values) - 1)]
        assert isinstance(domain, Bounds)
        width = domain.high - domain.low
        decimals = -math.floor(math.log10(width) + math.log10(SETTINGS.converged))  # no more than can matter
        return min(max(round(domain.low + share * width, decimals) + 0.0, domain.low), domain.high)


def _values(domain: Bounds | Alternatives) -> Sequence[Plain]:
    """All that it can be, with numbers in order. An interval of floats has too many, and gives none."""
    if isinstance(domain, Alternatives):
        values = [*map(plain, domain.elements.values())]
        return values if any(isinstance(each, str) for each in values) else sorted(values)
    if isinstance(domain.low, int):
        return range(domain.low, int(domain.high) + 1)
    return [domain.low] if domain.low == domain.high else []


def _is_unordered(values: Sequence[Plain]) -> bool:
    return not isinstance(values, range) and any(isinstance(each, str) for each in values)
