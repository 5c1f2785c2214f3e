"""The samples of one choice: the states in which it was met, and what the policy advises in each.

As in VIPER (Bastani, Pu and Solar-Lezama 2018), a mistake counts by what it costs: the option's advantage.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import inf

import numpy as np

from alisp_py.completion.comparisons import TruthTable
from alisp_py.completion.decision_lists import DecisionList, Fitter
from alisp_py.completion.settings import SETTINGS, Budget
from alisp_py.completion.terms import ORDINALS, Term, Terms, is_literal, literal
from alisp_py.diagnostics import ALispError
from alisp_py.joint.greedy import LAST_RESORT, Greedy
from alisp_py.joint.greedy_policy import advice
from alisp_py.joint.stepper import Position
from alisp_py.language.ir import Function
from alisp_py.mdp.arrays import Ints
from alisp_py.syntax.data import Cons, T, Value, split

Columns = dict[Term, tuple[Value, ...]]

FAILED = object()  # in place of a value, where evaluating a term is an error
IMPOSSIBLE_COST = 30  # an option that cannot be taken costs as much as so many of the worst mistakes


@dataclass(slots=True, eq=False)
class Sample:
    """`costs` is infinite for an option that cannot be taken, and NaN for one that training never tried."""

    values: tuple[Value, ...]  # of the terms that may be tested, and then of those that may be given
    options: tuple[Value, ...]  # the elements of a `choose`, or the numbers of a `choice`'s forms
    costs: list[float]
    best: int
    trained_visits: float = 0.0  # in an episode of the trained program
    trial_visits: float = 0.0  # in one of the programs tried since, the latest counting most

    @property
    def weight(self) -> float:
        return (self.trained_visits + self.trial_visits) / 2


class Samples:
    """The samples of one choice. `at` gives that of a position."""

    def __init__(self, terms: Terms, greedy: Greedy, budget: Budget) -> None:
        self.terms, self.greedy, self.budget = terms, greedy, budget
        self._terms = [*terms.tested, *terms.given]
        self._functions: list[Function | None] = [terms.compiled(term.text) for term in self._terms]
        self.at = self._at if terms.stepper.is_transient else cache(self._at)
        self._distinct: dict[tuple[object, ...], Sample] = {}  # positions that rules cannot tell apart share a sample

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._distinct.values())

    def _at(self, position: Position) -> Sample:
        sample = self._new(position)
        return self._distinct.setdefault((sample.values, sample.options, str(sample.costs)), sample)

    def fitter(self, tolerance: float, imitation: float, best: DecisionList | None) -> Fitter:
        """A fitter for the most visited samples. Any option but the policy's also costs `imitation`."""
        samples = sorted(self, key=lambda each: -each.weight)[: SETTINGS.samples]
        columns = dict(zip(self._terms, zip(*(each.values for each in samples), strict=True), strict=True))
        columns = {term: values for term, values in columns.items() if not any(each is FAILED for each in values)}
        tested = {term: columns[term] for term in self.terms.tested if term in columns}
        tested |= _components(tested) | self._memberships(samples)
        weights = np.array([each.weight for each in samples])
        # Where all options tie but for rounding, one that cannot be taken must still cost something.
        worst = max([tolerance, *(cost for each in samples for cost in each.costs if cost < inf)]) + imitation
        impossible = IMPOSSIBLE_COST * worst * np.maximum(weights, weights.mean())
        costs = {}
        for result, values in self._results(samples, columns | tested):
            cost = np.array([_cost(sample, value, imitation) for sample, value in zip(samples, values, strict=True)])
            costs[result] = np.where(np.isinf(cost), impossible, weights * np.nan_to_num(cost, nan=worst, posinf=0))
        # Samples that differ only in terms that the advice ignores are merged, and their costs are added up.
        advised = [
            (each.options, imitation and each.best, np.round(np.divide(each.costs, worst), 6).tobytes())
            for each in samples
        ]
        tested, groups = _relevant(tested, advised)
        costs = {result: np.bincount(groups, cost).astype(float) for result, cost in costs.items()}
        table = TruthTable(tested, int(groups.max()) + 1)
        self.budget.spend(len(samples) * (10 + len(columns) + len(costs)) + 30 * len(table.comparisons))
        return Fitter(table, costs, tolerance, best, self.budget)

    def _new(self, position: Position) -> Sample:
        self.budget.spend(SETTINGS.sample_work)
        stop, values = position.choosing, []
        with self.terms.stepper.menus.reading(position.state, stop.options[0]):
            inputs = self.terms.inputs(position)
            for at, function in enumerate(self._functions):
                try:
                    values.append(function.run(None, *inputs) if function else FAILED)
                except (ALispError, RecursionError):
                    values.append(FAILED)
                    self._functions[at] = None  # it is not tried again, as it may have run until its time was up
        ranks = advice(self.greedy, self.terms.stepper, position)
        top = max(ranks)
        costs = [_regret(rank, top) for rank in ranks]
        return Sample(tuple(values), stop.elements or tuple(range(len(ranks))), costs, ranks.index(top))

    def _memberships(self, samples: Sequence[Sample]) -> Columns:
        """Where a list varies, a rule may have to ask whether its result is on offer."""
        counts = Counter(option for sample in samples for option in set(sample.options))
        partial = (each for each, count in counts.items() if count < len(samples) and not isinstance(each, Cons | str))
        common = sorted(filter(is_literal, partial), key=lambda each: (-counts[each], literal(each)))
        terms = {
            Term(f"(member {literal(each)} {self.terms.options})", 0.5): each for each in common[: SETTINGS.results]
        }
        return {
            term: tuple(T if each in sample.options else None for sample in samples) for term, each in terms.items()
        }

    def _results(self, samples: Sequence[Sample], columns: Columns) -> Iterator[tuple[Term, Sequence[Value]]]:
        """What a rule may give, with its value in each sample."""
        if not self.terms.choice.operands:
            yield from ((Term(str(number)), [number] * len(samples)) for number in samples[0].options)
            return
        best = [sample.options[sample.best] for sample in samples]
        constants = Counter(best) + Counter(samples[0].options)
        for value, _ in constants.most_common(4 * SETTINGS.results):
            if is_literal(value):
                yield Term(literal(value)), [value] * len(samples)
        varies = any(sample.options != samples[0].options for sample in samples) or not all(map(is_literal, constants))
        for term, values in columns.items():
            if varies or term not in self.terms.given:
                yield Term(term.text, term.complexity + 0.1), values
            if {*map(type, best), *map(type, values)} == {int} and term not in self.terms.given:
                for level in _order_up_to_levels(best, values):
                    yield Term(f"(max 0 (- {level} {term}))", 3.0), [max(0, level - value) for value in values]


def _regret(rank: float, top: float) -> float:
    if rank == -inf:
        return inf
    return top - rank if top - rank < LAST_RESORT / 2 else np.nan


def _order_up_to_levels(amounts: Sequence[int], quantities: Sequence[int]) -> list[int]:
    """The levels that the amounts often top a quantity up to, as orders do with stock. Each needs three cases."""
    pairs = {(amount, quantity) for amount, quantity in zip(amounts, quantities, strict=True) if amount > 0}
    commonest = Counter(map(sum, sorted(pairs))).most_common(3)
    return [level for level, count in commonest if count >= max(3, len(pairs) / 4)]


def index_of(value: Value, options: tuple[Value, ...]) -> int | None:
    """Lisp tells 1 from 1.0, and Python does not."""
    at = options.index(value) if value in options else None
    return at if at is not None and isinstance(value, float) == isinstance(options[at], float) else None


def _cost(sample: Sample, value: Value, imitation: float) -> float:
    at = index_of(value, sample.options)
    return inf if at is None else sample.costs[at] + (0 if at == sample.best else imitation)


def _relevant(columns: Columns, advice: Sequence[Hashable]) -> tuple[Columns, Ints]:
    """The terms that the advice may depend on, with one row for each group of samples that agree on them.

    Terms are dropped, the most complex first, while the rest still determine the advice. A term that the rest determine
    is kept as well. Each value gets a random number, so that a row's hash is a sum, and dropping a term subtracts it.
    """
    random = np.random.default_rng(0)

    def hashed(values: Sequence[Hashable]) -> Ints:
        numbers: dict[Hashable, int] = {}
        return random.integers(2**50, size=len(values))[[numbers.setdefault(each, len(numbers)) for each in values]]

    def determines(rows: Ints, other: Ints) -> bool:
        return len(np.unique(rows + other)) == len(np.unique(rows))

    hashes, wanted = {term: hashed(values) for term, values in columns.items()}, hashed(advice)
    rows = sum(hashes.values(), 0 * wanted)
    if determines(rows, wanted):
        for term in sorted(columns, key=lambda each: each.complexity)[::-1]:
            if determines(rows - hashes[term], wanted):
                rows = rows - hashes[term]
    _, firsts, groups = np.unique(rows, return_index=True, return_inverse=True)
    kept = {term: values for term, values in columns.items() if determines(rows, hashes[term])}
    return {term: tuple(values[at] for at in firsts) for term, values in kept.items()}, groups


def _components(columns: Columns) -> Columns:
    """The elements of the terms that are lists of one length, and their elements in turn."""
    found = {}
    for term, values in columns.items():
        if all(isinstance(value, Cons) and split(value)[1] is None for value in values):
            rows = [tuple(value) for value in values]
            if len(set(map(len, rows))) == 1 and len(rows[0]) <= SETTINGS.categories:
                for at, column in enumerate(zip(*rows, strict=True)):
                    text = f"({ORDINALS[at]} {term})" if len(rows[0]) <= 4 else f"(nth {at} {term})"
                    found[Term(text, term.complexity + 0.3)] = column
    return found | _components(found) if found else {}
