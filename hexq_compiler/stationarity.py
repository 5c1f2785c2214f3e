"""Does what an action does depend on variables that a level cannot see?

The test is a likelihood ratio: a mixture over "this part of the samples has a distribution of its
own" against the best single distribution. That is an e-value, so it stays valid however often we
look and whichever samples we then choose to take.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, lgamma, log
from typing import NamedTuple

from hexq_compiler.experience import Demand, State

ERROR_RATE = 0.05
SUSPICION = 1.5  # log evidence from which a dependence is assumed, and tried until proved or cleared
ODD_TRIES = 6  # for the only context in which some outcome was seen
MOST_TRIES = 64


class Sample(NamedTuple):
    """What one action did in one state. `context` is as much of the state as can be returned to at will."""

    state: State
    context: State
    outcomes: Counter[Hashable]


@dataclass
class Verdict:
    """`variable` is the likeliest cause. `retries` are the tries that would settle a doubt."""

    depends: bool = False
    proved: bool = False
    evidence: float = -inf
    variable: int | None = None
    retries: list[Demand] = field(default_factory=list)


def proof_threshold(tests: int) -> float:
    """The log evidence that chance reaches, in any of so many tests, with probability `ERROR_RATE` at most."""
    return log(tests / ERROR_RATE)


def pooled(counters: Iterable[Counter[Hashable]]) -> Counter[Hashable]:
    total: Counter[Hashable] = Counter()
    for counter in counters:
        for outcome, count in counter.items():
            total[outcome] += count
    return total


def log_evidence(part: Counter[Hashable], whole: Counter[Hashable]) -> float:
    """The evidence that `part` of the samples and the rest come from different distributions."""
    size = whole.total()
    if part.total() == size:
        return -inf
    inside = [part.get(outcome, 0) for outcome in whole]
    outside = [count - part.get(outcome, 0) for outcome, count in whole.items()]
    best_single = sum(count * log(count / size) for count in whole.values())
    return _log_marginal(inside) + _log_marginal(outside) - best_single


def _log_marginal(counts: Collection[int]) -> float:
    prior = 1 / len(counts)
    return sum(lgamma(count + prior) - lgamma(prior) for count in counts if count) - lgamma(sum(counts) + 1)


def examine(samples: Sequence[Sample], action: int, unseen: Sequence[int], threshold: float) -> Verdict:
    """Sets each value of each `unseen` variable, and each context, against all the other samples."""
    whole = pooled(sample.outcomes for sample in samples)
    parts: dict[tuple[int | None, Hashable], list[Sample]] = defaultdict(list)
    for sample in samples:
        for variable in unseen:
            parts[variable, sample.state[variable]].append(sample)
        parts[None, sample.context].append(sample)
    counts = {key: pooled(sample.outcomes for sample in part) for key, part in parts.items()}
    evidence = {key: log_evidence(part, whole) for key, part in counts.items()}
    best = max(evidence, key=evidence.__getitem__)
    tries = {sample.context: counts[None, sample.context].total() for sample in samples}
    if evidence[best] < SUSPICION:
        odd = [context for context in tries if any(whole[seen] == n for seen, n in counts[None, context].items())]
        return Verdict(retries=[(context, action, ODD_TRIES) for context in odd if len(tries) > 1])
    cause = max((key for key in evidence if key[0] is not None), key=evidence.__getitem__)[0]
    if evidence[best] > threshold:
        return Verdict(depends=True, proved=True, evidence=evidence[best], variable=cause)
    inside = {sample.state for sample in parts[best]}
    is_smaller = 2 * counts[best].total() <= whole.total()
    scarce = [sample for sample in samples if (sample.state in inside) == is_smaller]
    return Verdict(depends=True, evidence=evidence[best], variable=cause, retries=_doubled(scarce, action, tries))


def _doubled(samples: Sequence[Sample], action: int, tries: dict[State, int]) -> list[Demand]:
    contexts = list(dict.fromkeys(sample.context for sample in samples if tries[sample.context] < MOST_TRIES))
    extra = min(MOST_TRIES, max(ODD_TRIES, sum(tries[context] for context in contexts)))
    return [(context, action, tries[context] + ceil(extra / len(contexts))) for context in contexts[:extra]]
