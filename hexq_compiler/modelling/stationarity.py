"""Does what an action does depend on variables that a level cannot see?

The test is a likelihood ratio: a mixture over "this part of the samples has a distribution of its
own" against the best single distribution. That is an e-value, so it stays valid however often we
look and whichever samples we then choose to take.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, inf, log
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from hexq_compiler.experience import Demand, State, as_states
from hexq_compiler.groups import Floats, Groups, Integers, ranks
from hexq_compiler.pools import Pools

ERROR_RATE = 0.05
SUSPICION = 1.5  # log evidence from which a dependence is assumed, and tried until proved or cleared
ODD_TRIES = 6  # for the only context in which some outcome was seen
MOST_TRIES = 64
DISTINCT_REWARDS = 8  # more than these are taken for a continuous distribution, and compared in bins
REWARD_BINS = 3


class Verdict(NamedTuple):
    """`variable` is the likeliest cause. `retries` are the tries that would settle a doubt."""

    depends: bool = False
    proved: bool = False
    evidence: float = -inf
    variable: int | None = None
    retries: Sequence[Demand] = ()


def proof_threshold(tests: int) -> float:
    """The log evidence that chance reaches, in any of so many tests, with probability `ERROR_RATE` at most."""
    return log(tests / ERROR_RATE)


def log_evidence(pools: Groups, parts: Groups, outcomes: Groups, times: Integers) -> Floats:
    """For each part of a pool, the evidence that its outcomes and the rest's come from different distributions.

    Each side's chances have a Dirichlet prior that is worth one try. An outcome that a part never had
    adds nothing to the part's own term, so the work is by the rows and not by parts times outcomes.
    """
    sizes, wholes, pool_of = pools.sum(times), outcomes.sum(times), pools.numbers[outcomes.firsts]
    priors = 1 / pools.count(outcomes)[pool_of]
    over_best_single = gammaln(wholes + priors) - gammaln(priors) - wholes * np.log(wholes / sizes[pool_of])
    if_rest_were_all = np.bincount(pool_of, over_best_single)

    cells = Groups(parts.numbers, outcomes.numbers)
    own, outcome = cells.sum(times), outcomes.numbers[cells.firsts]
    whole, prior = wholes[outcome], priors[outcome]
    moved = gammaln(own + prior) - gammaln(prior) + gammaln(whole - own + prior) - gammaln(whole + prior)

    inside, pool = parts.sum(times), pools.numbers[parts.firsts]
    outside = sizes[pool] - inside
    evidence = if_rest_were_all[pool] + np.bincount(parts.numbers[cells.firsts], moved)
    evidence -= gammaln(inside + 1) + gammaln(outside + 1)
    return np.where(outside > 0, evidence.round(7), -inf)  # rounded, so that equal evidence is a tie


class Examination:
    """Sets each value of each unseen variable, and each context, against all the other tries of its pool.

    A *context* is the values of the `tracked` variables: as much of a state as can be returned to at will.
    """

    def __init__(self, pools: Pools, tracked: Sequence[int], threshold: float) -> None:
        self.pools, self.threshold = pools, threshold
        tries, groups = pools.tries, pools.groups
        values = tries.values[:, tries.before]
        self.tracked = values[list(tracked)]
        self.contexts = Groups(groups.numbers, *self.tracked)
        self.context_tries = self.contexts.sum(tries.times).astype(int)
        self.outcomes = Groups(pools.branches.numbers, _reward_classes(groups, tries.reward))
        self.unseen = [variable for variable in range(len(values)) if variable not in pools.seen]
        self.splits = [*(Groups(groups.numbers, values[variable]) for variable in self.unseen), self.contexts]
        # By row and split, the evidence that the row's part differs.
        self.evidence = np.column_stack(
            [log_evidence(groups, parts, self.outcomes, tries.times)[parts.numbers] for parts in self.splits]
        )

    def verdicts(self) -> list[Verdict]:
        """One for each pool."""
        groups, contexts = self.pools.groups, self.contexts
        is_suspect = groups.max(self.evidence.max(axis=1)) >= SUSPICION
        is_lone = ~self.outcomes.varies(contexts.numbers)[self.outcomes.numbers]
        is_odd = contexts.any(is_lone & (groups.count(contexts) > 1)[groups.numbers])
        odd = np.flatnonzero(is_odd & (self.context_tries < ODD_TRIES))
        retries: list[list[Demand]] = [[] for _ in range(len(groups))]
        for pool, (context, action) in zip(groups.numbers[contexts.firsts[odd]], self._named(odd), strict=True):
            retries[pool].append((context, action, ODD_TRIES))
        return [
            self._judge(span) if suspect else Verdict(retries=demands)
            for span, suspect, demands in zip(self.pools.spans, is_suspect, retries, strict=True)
        ]

    def _judge(self, span: slice) -> Verdict:
        """The verdict on the pool with these rows, which is under suspicion."""
        table = self.evidence[span]
        row, split = divmod(int(table.argmax()), len(self.splits))
        evidence, cause = float(table[row, split]), self.unseen[table[:, :-1].argmax() % len(self.unseen)]
        if evidence > self.threshold:
            return Verdict(depends=True, proved=True, evidence=evidence, variable=cause)
        parts, times = self.splits[split].numbers[span], self.pools.tries.times[span]
        inside = parts == parts[row]
        scarce = inside if 2 * times[inside].sum() <= times.sum() else ~inside
        retries = self._doubled(self.contexts.numbers[span][scarce])
        if not retries and evidence < self.threshold / 2:
            return Verdict()  # a difference that so many tries leave in doubt is too small to matter
        return Verdict(depends=True, evidence=evidence, variable=cause, retries=retries)

    def _doubled(self, contexts: Integers) -> list[Demand]:
        """Demands for as many tries again, shared among these contexts."""
        unfinished = list(dict.fromkeys(contexts[self.context_tries[contexts] < MOST_TRIES].tolist()))
        tries = self.context_tries[unfinished].tolist()
        extra = min(MOST_TRIES, max(ODD_TRIES, sum(tries)))
        return [
            (context, action, made + ceil(extra / len(unfinished)))
            for (context, action), made in zip(self._named(unfinished[:extra]), tries, strict=False)
        ]

    def _named(self, contexts: Integers | list[int]) -> list[tuple[State, int]]:
        """The values and the action of each context."""
        rows = self.contexts.firsts[contexts]
        return list(zip(as_states(self.tracked[:, rows]), self.pools.tries.action[rows].tolist(), strict=True))


def _reward_classes(pools: Groups, rewards: Floats) -> Integers:
    """Numbers that are equal where rewards count as the same."""
    exact = ranks(rewards)
    is_continuous = pools.count(Groups(pools.numbers, exact)) > DISTINCT_REWARDS
    low, high = -pools.max(-rewards), pools.max(rewards)
    bins = REWARD_BINS * (rewards - low[pools.numbers]) / np.where(is_continuous, high - low, inf)[pools.numbers]
    return np.where(is_continuous[pools.numbers], np.minimum(bins.astype(int), REWARD_BINS - 1), exact)
