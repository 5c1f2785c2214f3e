"""The comparisons that tests are made of, and where each holds among the samples of a choice."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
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


class Sum(NamedTuple):
    """One term plus a multiple of another, as a controller adds a speed to a position."""

    first: Term
    weight: float
    second: Term

    @property
    def complexity(self) -> float:
        return self.first.complexity + self.second.complexity + (0.5 if abs(self.weight) == 1 else 1.0)

    def __str__(self) -> str:
        second = self.second if abs(self.weight) == 1 else f"(* {show(abs(self.weight))} {self.second})"
        return f"({'+' if self.weight > 0 else '-'} {self.first} {second})"


class Comparison(NamedTuple):
    """(OPERATOR LEFT RIGHT), where `right` is a term, a number, or the text of another constant.

    With no operator, it asks whether `left` is true.
    """

    operator: str
    left: Term | Sum
    right: Term | int | float | str = ""
    negated: bool = False

    @property
    def complexity(self) -> float:
        """The author's own tests are the simplest, then comparisons with a constant, then those of two values."""
        right = 0.3 if self.operator else 0.0
        if isinstance(self.right, Term):
            right = 0.5 + self.right.complexity
        negation = 0.2 if self.negated or self.operator in ("/=", "<=", ">=") else 0.0
        return 1 + self.left.complexity + right + negation

    @property
    def operand(self) -> str:
        return str(self.right) if isinstance(self.right, Term | str) else show(self.right)

    def __str__(self) -> str:
        text = f"({self.operator} {self.left} {self.operand})" if self.operator else str(self.left)
        return f"(not {text})" if self.negated else text


class TruthTable:
    """`matrix` has a row for each of the `comparisons` that are worth trying, and a column for each sample.

    Of comparisons that hold in the same samples, only the simplest is kept.
    """

    def __init__(self, columns: Mapping[Term, Sequence[Value]], size: int) -> None:
        self.columns, self.size = columns, size
        self.numbers: dict[Term | Sum, Floats] = {
            term: np.array(values, float) for term, values in columns.items() if _are_numbers(values)
        }
        self.holds, self.nearest, self._text_of = cache(self._holds), cache(self._nearest), cache(self._texts)
        # A test has one sum at most, so those stand last.
        distinct: dict[bytes, Comparison] = {}
        for each in sorted(self._candidates(), key=lambda each: (type(each.left) is Sum, each.complexity)):
            if 0 < np.count_nonzero(holds := self._evaluate(each)) < size:
                distinct.setdefault(holds.tobytes(), each)
        self.comparisons = tuple(distinct.values())
        self.without_sums = sum(type(each.left) is not Sum for each in self.comparisons)
        self.matrix = np.frombuffer(b"".join(distinct), bool).reshape(-1, size).astype(np.float32)

    def _holds(self, comparison: Comparison) -> Bools:
        try:
            return self._evaluate(comparison)
        except KeyError:  # its term has failed in a later sample, so the rule must go
            return np.zeros(self.size, bool)

    def _nearest(self, comparison: Comparison, count: int) -> list[Comparison]:
        """The others that agree with it in the most samples. A sum stands only for a sum."""
        rows = self.matrix if type(comparison.left) is Sum else self.matrix[: self.without_sums]
        differences = rows @ np.where(self.holds(comparison), np.float32(-1), np.float32(1))
        others = (self.comparisons[at] for at in np.argsort(differences, kind="stable")[: count + 1])
        return [each for each in others if each != comparison]

    def _evaluate(self, comparison: Comparison) -> Bools:
        name, left, right, negated = comparison
        if name in ORDERS:
            return ORDERS[name](self._numbers_of(left), self.numbers[right] if isinstance(right, Term) else right)
        if name:
            return (self._text_of(left) == (self._text_of(right) if isinstance(right, Term) else right)) ^ negated
        return (self._text_of(left) != "nil") ^ negated

    def _numbers_of(self, left: Term | Sum) -> Floats:
        if isinstance(left, Sum) and left not in self.numbers:
            self.numbers[left] = self.numbers[left.first] + left.weight * self.numbers[left.second]
        return self.numbers[left]

    def _texts(self, term: Term) -> NDArray[np.object_]:
        return np.array([*map(literal, self.columns[term])], object)

    def _candidates(self) -> Iterator[Comparison]:
        varying = sorted(
            (term for term, values in self.columns.items() if len(set(values)) > 1), key=lambda term: term.complexity
        )
        floats = [term for term in varying if term in self.numbers and not self._is_whole(term)]
        simpler = {term: floats[:at] for at, term in enumerate(floats)}
        for term in varying:
            if term not in self.numbers:
                yield from self._categories(term)
            # A multiple of a simpler float tells nothing new.
            elif not any(self._is_linear_in(term, [each]) for each in simpler.get(term, ())):
                yield from self._thresholds(term)
        # A sum of simpler floats is not worth adding to again.
        sums = [term for term in floats if self._is_linear_in(term, simpler[term])]
        valued = [term for term in varying if term not in sums and not set(self.columns[term]) <= {None, T}]
        for left, right in combinations(valued[: SETTINGS.paired_terms], 2):
            if left in self.numbers and right in self.numbers:
                are_whole = self._is_whole(left) and self._is_whole(right)
                yield from (Comparison(name, left, right) for name in (ORDERS if are_whole else "<>"))
                yield from self._sums(left, right)
            elif left not in self.numbers and right not in self.numbers:
                name = _equality([*self.columns[left], *self.columns[right]])
                yield from (Comparison(name, left, right, negated) for negated in (False, True))

    def _categories(self, term: Term) -> Iterator[Comparison]:
        counts = Counter(self.columns[term])
        tests = [Comparison("", term)]
        if not set(counts) <= {None, T}:
            common = (value for value, _ in counts.most_common(SETTINGS.categories) if is_literal(value))
            tests += [Comparison(_equality([value]), term, literal(value)) for value in common]
        return (test._replace(negated=negated) for test in tests for negated in (False, True))

    def _thresholds(self, term: Term) -> Iterator[Comparison]:
        numbers = self.numbers[term]
        values, is_whole = np.unique(numbers), self._is_whole(term)
        if is_whole and len(values) <= SETTINGS.categories:
            # Where (> x 3) and (= x 4) agree so far, the first also holds for what has not been seen.
            tests = (Comparison(name, term, int(value)) for name in (">", "=", "<", "/=") for value in values)
            return iter(sorted(tests, key=lambda test: (test.operator, test.right) != ("=", 0)))
        cuts = _round_cuts(numbers, SETTINGS.thresholds)
        return (Comparison(name, term, round(cut) if is_whole else cut) for cut in cuts for name in "<>")

    def _sums(self, left: Term, right: Term) -> Iterator[Comparison]:
        """Floats get weights about the ratio of their spreads. Integers are added only if both are offsets from 0."""
        if not (self._is_whole(left) or self._is_whole(right)):
            ratio = float(max(self.numbers[left].std(), 1e-12) / max(self.numbers[right].std(), 1e-12))
            weights = dict.fromkeys(rounded(each * ratio, each * ratio / 3) for each in (1 / 3, 1, 3))
            for total in (Sum(left, sign * weight, right) for weight in weights for sign in (1, -1)):
                cuts = _round_cuts(self._numbers_of(total), SETTINGS.thresholds // 3)
                yield from (Comparison(name, total, cut) for cut in cuts for name in "<>")
        elif all(self.numbers[each].min() < 0 < self.numbers[each].max() for each in (left, right)):
            yield from (Comparison(name, Sum(left, 1, right), 0) for name in "<>")

    def _is_linear_in(self, term: Term, others: Sequence[Term]) -> bool:
        """False also if it has too few values to tell."""
        stride = 1 + self.size // 200
        given = np.array([np.ones(self.size), *(self.numbers[each] for each in others)]).T[::stride]
        wanted = self.numbers[term][::stride]
        if len(np.unique(wanted)) <= 2 * len(others) + 2:
            return False
        fitted = given @ np.linalg.lstsq(given, wanted, rcond=None)[0]
        return bool(np.abs(fitted - wanted).max() < 1e-6 * wanted.std())

    def _is_whole(self, term: Term) -> bool:
        return bool((self.numbers[term] == self.numbers[term].round()).all())


def rounded(value: float, margin: float) -> int | float:
    """The number with the fewest digits within `margin` of a value."""
    digits = -floor(log10(max(abs(value), margin))) - 1
    while abs(round(value, digits) - value) > margin:
        digits += 1
    return int(round(value, digits)) if digits <= 0 else round(value, digits)


def _round_cuts(numbers: Floats, count: int) -> list[int | float]:
    """Zero, and a round number between each two of so many quantiles."""
    quantiles = dict.fromkeys(np.sort(numbers)[np.arange(count + 1) * (len(numbers) - 1) // count].tolist())
    return [0, *(rounded((low + high) / 2, (high - low) / 2.5) for low, high in pairwise(quantiles))]


def _are_numbers(values: Sequence[Value]) -> bool:
    return all(hasattr(value, "real") and abs(value) < 2**53 for value in values)


def _equality(values: Sequence[Value]) -> str:
    return "equal" if any(isinstance(value, Cons | str) for value in values) else "eq"
