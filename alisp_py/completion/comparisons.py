"""The comparisons that tests are made of, and where each holds among the samples of a choice."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, pairwise
from math import floor, log10
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.terms import Term, is_literal, literal
from alisp_py.mdp.arrays import Bools, Floats
from alisp_py.syntax.data import Cons, T, Value, show

ORDERS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge, "=": operator.eq, "/=": operator.ne}


class Comparison(NamedTuple):
    """(OPERATOR LEFT RIGHT), where `right` is a term, a number, or the text of another constant.

    With no operator, it asks whether `left` is true. With an `addend`, the left side is their sum.
    """

    operator: str
    left: Term
    right: Term | int | float | str = ""
    negated: bool = False
    addend: Term | None = None

    @property
    def complexity(self) -> float:
        """The author's own tests are the plainest, then comparisons with a constant, then those of two values."""
        other = self.addend or self.right
        extra = 0.5 + other.complexity if isinstance(other, Term) else 0.3 * bool(self.operator)
        return 1 + self.left.complexity + extra + 0.2 * (self.negated or self.operator in ("/=", "<=", ">="))

    def __str__(self) -> str:
        left = f"(+ {self.left} {self.addend})" if self.addend else str(self.left)
        right = str(self.right) if isinstance(self.right, Term | str) else show(self.right)
        text = f"({self.operator} {left} {right})" if self.operator else left
        return f"(not {text})" if self.negated else text


class Table:
    """The value of each term in each sample. `comparisons` are those worth trying, each true in a set of its own."""

    def __init__(self, columns: Mapping[Term, Sequence[Value]], size: int) -> None:
        self.columns, self.size = columns, size
        self.numbers = {term: np.array(values, float) for term, values in columns.items() if _are_numbers(values)}
        self._holds: dict[Comparison, Bools] = {}
        self._texts: dict[Term, NDArray[np.object_]] = {}

    @cached_property
    def comparisons(self) -> tuple[Comparison, ...]:
        distinct: dict[bytes, Comparison] = {}
        for comparison in sorted(self._candidates(), key=lambda each: each.complexity):
            if 0 < np.count_nonzero(holds := self.holds(comparison)) < self.size:
                distinct.setdefault(holds.tobytes(), comparison)
        return tuple(distinct.values())

    @cached_property
    def matrix(self) -> NDArray[np.float32]:
        return np.array([*map(self.holds, self.comparisons)], np.float32).reshape(-1, self.size)

    def holds(self, comparison: Comparison) -> Bools:
        if comparison not in self._holds:
            try:
                self._holds[comparison] = self._evaluate(comparison) ^ comparison.negated
            except KeyError:  # its term has failed in a later sample, so the rule must go
                self._holds[comparison] = np.zeros(self.size, bool)
        return self._holds[comparison]

    def _evaluate(self, comparison: Comparison) -> Bools:
        name, left, right, _, addend = comparison
        if name in ORDERS:
            values = self.numbers[left] + self.numbers[addend] if addend else self.numbers[left]
            return ORDERS[name](values, self.numbers[right] if isinstance(right, Term) else right)
        if name:
            return self._text_of(left) == (self._text_of(right) if isinstance(right, Term) else right)
        return self._text_of(left) != "nil"

    def _text_of(self, term: Term) -> NDArray[np.object_]:
        if term not in self._texts:
            self._texts[term] = np.array([*map(literal, self.columns[term])], object)
        return self._texts[term]

    def _candidates(self) -> Iterator[Comparison]:
        varying = [term for term, values in self.columns.items() if len(set(values)) > 1]
        for term in varying:
            yield from self._thresholds(term) if term in self.numbers else self._categories(term)
        valued = [term for term in varying if not set(self.columns[term]) <= {None, T}]
        for left, right in combinations(sorted(valued, key=lambda term: term.complexity)[: SETTINGS.paired_terms], 2):
            if left in self.numbers and right in self.numbers:
                are_whole = self._is_whole(left) and self._is_whole(right)
                yield from (Comparison(name, left, right) for name in (ORDERS if are_whole else "<>"))
                if self._is_signed(left) and self._is_signed(right):
                    yield from (Comparison(name, left, 0, addend=right) for name in "<>")
            elif left not in self.numbers and right not in self.numbers:
                name = _equality([*self.columns[left], *self.columns[right]])
                yield from (Comparison(name, left, right, negated) for negated in (False, True))

    def _categories(self, term: Term) -> Iterator[Comparison]:
        counts = Counter(self.columns[term])
        tests = [Comparison("", term)] + [
            Comparison(_equality([value]), term, literal(value))
            for value, _ in counts.most_common(SETTINGS.categories)
            if is_literal(value) and not set(counts) <= {None, T}
        ]
        return (test._replace(negated=negated) for test in tests for negated in (False, True))

    def _thresholds(self, term: Term) -> Iterator[Comparison]:
        numbers = self.numbers[term]
        values = np.unique(numbers)
        if self._is_whole(term) and len(values) <= SETTINGS.categories:
            # Where (> x 3) and (= x 4) agree so far, the first also holds for what has not been seen.
            tests = (Comparison(name, term, int(value)) for name in (">", "=", "<", "/=") for value in values)
            return iter(sorted(tests, key=lambda test: (test.operator, test.right) != ("=", 0)))
        return (Comparison(name, term, each) for each in _round_cuts(numbers, self._is_whole(term)) for name in "<>")

    def _is_whole(self, term: Term) -> bool:
        return bool((self.numbers[term] % 1 == 0).all())

    def _is_signed(self, term: Term) -> bool:
        return self.numbers[term].min() < 0 < self.numbers[term].max()


def rounded(value: float, margin: float) -> int | float:
    """The number with the fewest digits within `margin` of a value."""
    digits = -floor(log10(max(abs(value), margin))) - 1
    while abs(round(value, digits) - value) > margin:
        digits += 1
    return int(round(value, digits)) if digits <= 0 else round(value, digits)


def _round_cuts(numbers: Floats, are_whole: bool) -> list[int | float]:
    """Zero, and a round number near each quantile."""
    quantiles = np.unique(np.quantile(numbers, np.linspace(0, 1, SETTINGS.thresholds + 1), method="nearest")).tolist()
    cuts = [rounded((low + high) / 2, (high - low) / 2.5) for low, high in pairwise(quantiles)]
    return list(dict.fromkeys([0, *(map(round, cuts) if are_whole else cuts)]))


def _are_numbers(values: Sequence[Value]) -> bool:
    return all(hasattr(value, "real") and abs(value) < 2**53 for value in values)


def _equality(values: Sequence[Value]) -> str:
    return "equal" if any(isinstance(value, Cons | str) for value in values) else "eq"
