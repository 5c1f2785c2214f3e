"""The discount whose optimal policy earns most within a time limit.

A stationary policy cannot see the time. But a discount γ makes it hurry, as if it had a *horizon* of 1 / (1 - γ) steps.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import inf
from typing import TypeVar

Plan = TypeVar("Plan")


def discounts_between(longest: float, shortest: float = 1.0) -> list[float]:
    """The discounts whose horizons halve from the longest to the shortest."""
    return [1 - 1 / longest, *discounts_between(longest / 2, shortest)] if longest >= max(shortest, 1) else []


def best_plan(
    discounts: Iterable[float],
    plan: Callable[[float], Plan],
    mean_return: Callable[[Plan], float],
    *,
    margin: float,
    refinements: int = 0,
    enough: float = inf,
) -> Plan:
    """Plans at each discount in turn, and keeps the plan that earns most.

    A later plan must earn more by the `margin`, a share of its return. Each of the `refinements` looks twice as
    closely on both sides of the best horizon. The search ends at a plan that earns `enough`.
    """
    first, *others = discounts
    best, best_discount = plan(first), first
    most = mean_return(best)

    def consider(candidates: Iterable[float]) -> None:
        nonlocal best, best_discount, most
        for discount in candidates:
            if most < enough and (earned := mean_return(found := plan(discount))) - margin * abs(earned) > most:
                best, best_discount, most = found, discount, earned

    consider(others)
    for refinement in range(1, refinements + 1):
        factor = 2 ** (0.5**refinement)
        nearby = 1 - (1 - best_discount) / factor, 1 - (1 - best_discount) * factor
        consider(each for each in nearby if 0 <= each < 1)
    return best
