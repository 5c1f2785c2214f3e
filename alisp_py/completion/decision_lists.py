"""Decision lists (Rivest 1987), fitted to what each result would cost in each sample."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alisp_py.completion.comparisons import Comparison, TruthTable
from alisp_py.completion.settings import SETTINGS, Budget
from alisp_py.completion.terms import Term
from alisp_py.mdp.arrays import Bools, Floats, Ints

# A partial test is judged by its gains less these multiples of its losses: `and` removes losses, `or` adds gains.
LOSS_WEIGHTS = np.array([0.05, 0.3, 1.0, 5.0], np.float32)
MAX_COMPARISONS = 3  # in a test
LEVEL_WORK = 300  # of the beam search, beside its products


class Test(NamedTuple):
    """Up to three comparisons, joined from the left: the second connective takes all that is before it."""

    comparisons: tuple[Comparison, ...]
    connectives: tuple[str, ...] = ()

    @property
    def complexity(self) -> float:
        return sum(each.complexity for each in self.comparisons) + (1 if self.is_mixed else 0)

    @property
    def is_mixed(self) -> bool:
        return len(set(self.connectives)) > 1

    def would_mix(self, connective: str) -> bool:
        return bool(self.connectives) and connective not in self.connectives

    @property
    def is_redundant(self) -> bool:
        """Whether one `and` or `or` bounds a value twice from the same side."""
        joined = self.comparisons[: 2 if self.is_mixed else None]
        bounds = [
            each[:2] if each.operator in ("<", ">") and not isinstance(each.right, Term) else each for each in joined
        ]
        return len(set(bounds)) < len(bounds)

    def holds(self, table: TruthTable) -> Bools:
        result = table.holds(self.comparisons[0])
        for connective, comparison in zip(self.connectives, self.comparisons[1:], strict=True):
            result = result & table.holds(comparison) if connective == "and" else result | table.holds(comparison)
        return result

    def replaced(self, at: int, new: Comparison | None) -> Test:
        """This test with one comparison replaced, or taken out."""
        before, after = self.comparisons[:at], self.comparisons[at + 1 :]
        if new:
            return Test((*before, new, *after), self.connectives)
        return Test((*before, *after), self.connectives[1:] if at < 2 else self.connectives[:1])

    def __str__(self) -> str:
        if self.is_mixed:
            inner = Test(self.comparisons[:2], self.connectives[:1])
            return f"({self.connectives[1]} {self.comparisons[2]} {inner})"
        ordered = sorted(self.comparisons, key=lambda each: (str(each.left), each.operator != ">", str(each)))
        texts = [str(each) for each in ordered]
        for low, high in pairwise(ordered):
            if "and" in self.connectives and low.left == high.left and (low.operator, high.operator) == (">", "<"):
                texts.remove(str(high))
                texts[texts.index(str(low))] = f"(< {low.operand} {low.left} {high.operand})"
        return f"({self.connectives[0]} {' '.join(texts)})" if len(texts) > 1 else texts[0]


class Rule(NamedTuple):
    test: Test
    result: Term


class DecisionList(NamedTuple):
    """The result of the first rule whose test holds, or else the default."""

    rules: tuple[Rule, ...]
    default: Term

    @property
    def complexity(self) -> float:
        return self.default.complexity + sum(test.complexity + result.complexity for test, result in self.rules)

    def spliced(self, start: int, stop: int, *rules: Rule) -> DecisionList:
        return DecisionList((*self.rules[:start], *rules, *self.rules[stop:]), self.default)

    def shorter(self) -> Iterator[DecisionList]:
        """Each list with one rule less."""
        yield from (self.spliced(at, at + 1) for at in range(len(self.rules)))
        if self.rules:
            yield DecisionList(self.rules[:-1], self.rules[-1].result)


Rules = dict[str, DecisionList]  # by the label of the choice


class Fitter:
    """Fits lists to one table of samples. A test's `width` is the most comparisons that it may have."""

    def __init__(
        self, table: TruthTable, costs: dict[Term, Floats], tolerance: float, best: DecisionList | None, budget: Budget
    ) -> None:
        """`costs` are weighted by visits. The more the `best` list still costs, the more a comparison must save."""
        self.table, self.budget = table, budget
        self.costs, self.results = costs, _most_useful(costs)
        remaining = float(self._sample_costs(best)[0].sum()) if best and best.rules else 0.0
        self.price = SETTINGS.complexity_price * max(tolerance / 10, remaining)  # of a unit of complexity
        self.cost, self.refitted = cache(self._cost), cache(self._refitted)
        self._complexity = np.array([each.complexity for each in table.comparisons], np.float32)

    def _cost(self, fitted: DecisionList) -> float:
        return float(self._sample_costs(fitted)[0].sum()) + self.price * fitted.complexity

    def constant(self) -> DecisionList:
        return min((DecisionList((), result) for result in self.results), key=self.cost)

    def grown(self, fitted: DecisionList, width: int, eligible: Bools) -> DecisionList | None:
        """The list with one more rule, made from the `eligible` comparisons. None if no rule saves anything."""
        current, deciding = self._sample_costs(fitted)
        insertions = list(product(range(len(fitted.rules) + 1), self.results))
        gains = np.array([(current - self.costs[result]) * (deciding >= at) for at, result in insertions], np.float32)
        if not self.table.comparisons or gains.max() <= 0:
            return None
        rough_gains = (np.maximum(gains, LOSS_WEIGHTS[1] * gains) @ self.table.matrix.T).max(axis=1)
        self.budget.spend(SETTINGS.product_work * len(gains) * self.table.matrix.size)
        for number in np.argsort(-rough_gains, kind="stable")[: SETTINGS.beam]:
            at, result = insertions[number]
            test, gain = self._best_test(gains[number], width, eligible)
            if gain > self.price * result.complexity:
                return fitted.spliced(at, at, Rule(test, result))
        return None

    def _refitted(self, fitted: DecisionList, width: int) -> DecisionList:
        """Each rule in turn gets the best test that it can have beside the others, and the default the best result."""
        if self.table.comparisons:
            for at, (_, result) in enumerate(fitted.rules):
                without, deciding = self._sample_costs(fitted.spliced(at, at + 1))
                gains = ((without - self._result_costs(result)) * (deciding >= at)).astype(np.float32)
                test, _ = self._best_test(gains, width, eligible=True)
                fitted = min(fitted, fitted.spliced(at, at + 1, Rule(test, result)), key=self.cost)
        return min(fitted, *(DecisionList(fitted.rules, result) for result in self.results), key=self.cost)

    def _result_costs(self, result: Term) -> Floats:
        """A result of an earlier table that this one lacks is as bad as any."""
        return self.costs[result] if result in self.costs else np.max([*self.costs.values()], axis=0)

    def _sample_costs(self, fitted: DecisionList) -> tuple[Floats, Ints]:
        """What the list costs in each sample, and which of its rules decides there."""
        costs, deciding = self._result_costs(fitted.default), np.full(self.table.size, len(fitted.rules))
        for at, (test, result) in reversed(list(enumerate(fitted.rules))):
            holds = test.holds(self.table)
            costs, deciding[holds] = np.where(holds, self._result_costs(result), costs), at
        return costs, deciding

    def _best_test(self, gains: NDArray[np.float32], width: int, eligible: Bools | bool) -> tuple[Test, float]:
        """The test that holds for the most gain, less the price of its complexity, by beam search."""
        comparisons, matrix = self.table.comparisons, self.table.matrix
        charges = np.where(eligible, self.price * self._complexity, np.float32(1e30))
        sides = np.array([np.maximum(gains, 0), np.maximum(-gains, 0)])  # the gains and the losses, by sample
        single = sides @ matrix.T  # their sums, by comparison
        self.budget.spend(LEVEL_WORK + 8 * SETTINGS.product_work * matrix.size)
        beam = [_Partial(None, "", 0.0)]
        truths = np.zeros((1, self.table.size), np.float32)  # by partial test and sample
        sums = single[:, None, :]  # by side, by partial test, and by the comparison that is joined to it
        best, most = Test(comparisons[:1]), -np.inf
        for level in range(1, width + 1):
            charged = np.array([each.charge for each in beam], np.float32)[:, None] + charges[: sums.shape[2]]
            gained, lost = (sums[0] - charged).ravel(), sums[1].ravel()
            picked = [int(np.argmax(gained - lost)), *(_distinct_best(gained, lost) if level < width else ())]
            parents, added = np.divmod(picked, sums.shape[2])
            tests = [beam[parent].joined(comparisons[each]) for parent, each in zip(parents, added, strict=True)]
            if (gain := gained[picked[0]] - lost[picked[0]]) > most:
                best, most = tests[0], float(gain)
            joinable = self.table.without_sums
            if level == width or not joinable:
                break
            is_and = np.array([beam[parent].connective == "and" for parent in parents])[:, None]
            truths = np.where(is_and, truths[parents] * matrix[added], np.maximum(truths[parents], matrix[added]))
            # One product gives the sums for `and`, and those for `or` follow by inclusion and exclusion.
            both = ((sides[:, None] * truths).reshape(-1, len(gains)) @ matrix[:joinable].T).reshape(2, -1, joinable)
            either = (sides @ truths.T)[:, :, None] + single[:, None, :joinable] - both
            sums, truths = np.concatenate([both, either], axis=1), np.tile(truths, (2, 1))
            beam = [
                _Partial(test, connective, charge + self.price if test.would_mix(connective) else charge)
                for connective in ("and", "or")
                for test, charge in zip(tests, charged.ravel()[picked].tolist(), strict=True)
            ]
            self.budget.spend(LEVEL_WORK + SETTINGS.product_work * both.size * len(gains))
        return best, most


class _Partial(NamedTuple):
    """A test in the beam, which awaits one more comparison. `charge` is the price of its complexity so far."""

    test: Test | None
    connective: str
    charge: float

    def joined(self, comparison: Comparison) -> Test:
        if self.test is None:
            return Test((comparison,))
        return Test((*self.test.comparisons, comparison), (*self.test.connectives, self.connective))


def _distinct_best(gained: NDArray[np.float32], lost: NDArray[np.float32]) -> list[int]:
    """The best few under each weighting of losses. Tests with the same losses and gains are most likely the same."""
    found: dict[tuple[float, float], int] = {}
    count = min(2 * SETTINGS.beam, len(gained))
    for scores in LOSS_WEIGHTS[:, None] * lost - gained:
        top = np.argpartition(scores, count - 1)[:count]
        top, room = top[np.argsort(scores[top], kind="stable")], len(found) + SETTINGS.beam
        for at, key in zip(top.tolist(), zip(gained[top].tolist(), lost[top].tolist(), strict=True), strict=True):
            if len(found) < room:
                found.setdefault(key, at)
    return list(found.values())


def _most_useful(costs: dict[Term, Floats]) -> list[Term]:
    """The results that are best in the most samples. Of any that cost the same everywhere, the simplest is kept."""
    distinct: dict[bytes, Term] = {}
    for result in sorted(costs, key=lambda each: each.complexity):
        distinct.setdefault(costs[result].tobytes(), result)
    least = np.min([costs[result] for result in distinct.values()], axis=0)
    useful = sorted(distinct.values(), key=lambda each: -np.count_nonzero(costs[each] <= least))[: SETTINGS.results]
    return [result for result in distinct.values() if result in useful]
