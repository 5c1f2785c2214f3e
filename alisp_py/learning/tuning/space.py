"""The open constants as a unit cube, in which CMA-ES moves."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from alisp_py.joint.task import Task
from alisp_py.language.compilation.open_constants import Alternatives, Interval, Plain, plain
from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.mdp.arrays import Floats

Constants = dict[str, Plain]


class Space:
    def __init__(self, domains: Mapping[str, Interval | Alternatives]) -> None:
        self.domains = domains
        self.initial = {label: plain(domain.initial) for label, domain in domains.items()}
        self._values = {label: _values(domain) for label, domain in domains.items()}
        self._widths = [len(each) if _is_unordered(each) else 1 for each in self._values.values()]
        self.dimension = sum(self._widths)

    @classmethod
    def of(cls, task: Task) -> Space:
        return cls({label: each.domain for label, each in task.tunable.items()})

    def combinations(self) -> list[Constants] | None:
        """All of them, the initial one first, if they are few enough to try."""
        if not 0 < math.prod(map(len, self._values.values())) <= SETTINGS.most_enumerated:
            return None
        every = [dict(zip(self._values, each, strict=True)) for each in product(*self._values.values())]
        return sorted(every, key=self.initial.__ne__)

    def admitted(self, constants: Mapping[str, Plain]) -> Constants:
        """Those that have a label and a value of this space."""
        found = {}
        for label in constants.keys() & self.domains.keys():
            with suppress(ValueError):
                found[label] = plain(self.domains[label].member(constants[label]))
        return found

    def point_of(self, constants: Constants) -> Floats:
        """A constant that has its initial value stands in the middle, as nothing is known of it."""
        parts = [np.full(width, 0.5) for width in self._widths]
        for part, (label, domain) in zip(parts, self.domains.items(), strict=True):
            value, values = constants[label], self._values[label]
            if value == self.initial[label]:
                continue
            if len(part) > 1:
                part[values.index(value)] = 1
            elif values:
                part[0] = (values.index(value) + 0.5) / len(values)
            elif isinstance(domain, Interval):
                part[0] = (float(value) - domain.low) / (domain.high - domain.low)
        return np.concatenate(parts)

    def constants_at(self, point: Floats) -> Constants:
        """The cube's faces are mirrors, so that every point stands for some constants and no region is flat."""
        parts = np.split(1 - np.abs(point % 2 - 1), np.cumsum(self._widths)[:-1])
        return {label: self._value(label, part) for label, part in zip(self.domains, parts, strict=True)}

    def _value(self, label: str, coordinates: Floats) -> Plain:
        values, domain, share = self._values[label], self.domains[label], float(coordinates[0])
        if len(coordinates) > 1:
            return values[int(coordinates.argmax())]
        if values:
            return values[min(int(share * len(values)), len(values) - 1)]
        assert isinstance(domain, Interval)
        width = domain.high - domain.low
        decimals = -math.floor(math.log10(width) + math.log10(SETTINGS.converged))  # no more than can matter
        return min(max(round(domain.low + share * width, decimals) + 0.0, domain.low), domain.high)


def _values(domain: Interval | Alternatives) -> Sequence[Plain]:
    """All that it can be, with numbers in order. An interval of floats has too many, and gives none."""
    if isinstance(domain, Alternatives):
        values = [*map(plain, domain.elements.values())]
        return values if any(isinstance(each, str) for each in values) else sorted(values)
    if isinstance(domain.low, int):
        return range(domain.low, int(domain.high) + 1)
    return [domain.low] if domain.low == domain.high else []


def _is_unordered(values: Sequence[Plain]) -> bool:
    return 2 < len(values) <= SETTINGS.most_unordered and any(isinstance(each, str) for each in values)
