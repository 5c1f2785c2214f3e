"""Does what an action does depend on variables that a level cannot see?

The test is a likelihood ratio: a mixture over "this part of the samples has a distribution of its
own" against the best single distribution. That is an e-value, so it stays valid however often we
look and whichever samples we then choose to take.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, lgamma, log
from operator import eq, sub
from typing import NamedTuple

from hexq_compiler.modelling.experience import Demand, State

ERROR_RATE = 0.05
SUSPICION = 1.5  # log evidence from which a dependence is assumed, and tried until proved or cleared
ODD_TRIES = 6  # for the only context in which some outcome was seen
MOST_TRIES = 64

Counts = tuple[int, ...]  # of each outcome


class Sample(NamedTuple):
    """What one action did in one state. `context` is as much of the state as can be returned to at will."""

    state: State
    context: State
    counts: Counts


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


def log_evidence(part: Counts, whole: Counts) -> float:
    """The evidence that `part` of the samples and the rest come from different distributions."""
    size = sum(whole)
    if sum(part) == size:
        return -inf
    best_single = sum(count * log(count / size) for count in whole if count)
    return _log_marginal(part) + _log_marginal(tuple(map(sub, whole, part))) - best_single


def _log_marginal(counts: Counts) -> float:
    prior = 1 / len(counts)
    return sum(lgamma(count + prior) - lgamma(prior) for count in counts if count) - lgamma(sum(counts) + 1)


def pooled(rows: Iterable[Counts]) -> Counts:
    return tuple(map(sum, zip(*rows, strict=True)))


def examine(samples: Sequence[Sample], action: int, unseen: Sequence[int], threshold: float) -> Verdict:
    """Sets each value of each `unseen` variable, and each context, against all the other samples."""
    whole = pooled(sample.counts for sample in samples)
    parts: dict[tuple[int | None, Hashable], list[Sample]] = defaultdict(list)
    for sample in samples:
        for variable in unseen:
            parts[variable, sample.state[variable]].append(sample)
        parts[None, sample.context].append(sample)
    counts = {key: pooled(s.counts for s in part) if part[1:] else part[0].counts for key, part in parts.items()}
    evidences = {part: log_evidence(part, whole) for part in set(counts.values())}
    best = max(counts, key=lambda key: evidences[counts[key]])
    evidence = evidences[counts[best]]
    tries = {sample.context: sum(counts[None, sample.context]) for sample in samples}
    if evidence < SUSPICION:
        odd = [context for context in tries if any(map(eq, counts[None, context], whole))]
        return Verdict(retries=[(context, action, ODD_TRIES) for context in odd if len(tries) > 1])
    cause, _ = max((key for key in counts if key[0] is not None), key=lambda key: evidences[counts[key]])
    if evidence > threshold:
        return Verdict(depends=True, proved=True, evidence=evidence, variable=cause)
    inside = {sample.state for sample in parts[best]}
    is_smaller = 2 * sum(counts[best]) <= sum(whole)
    scarce = [sample for sample in samples if (sample.state in inside) == is_smaller]
    retries = _doubled(scarce, action, tries)
    if (
        not retries and evidence < threshold / 2
    ):  # a difference that so many tries leave in doubt is too small to matter
        return Verdict()
    return Verdict(depends=True, evidence=evidence, variable=cause, retries=retries)


def _doubled(samples: Sequence[Sample], action: int, tries: dict[State, int]) -> list[Demand]:
    contexts = list(dict.fromkeys(sample.context for sample in samples if tries[sample.context] < MOST_TRIES))
    extra = min(MOST_TRIES, max(ODD_TRIES, sum(tries[context] for context in contexts)))
    return [(context, action, tries[context] + ceil(extra / len(contexts))) for context in contexts[:extra]]
