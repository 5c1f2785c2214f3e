"""The variable ordering heuristic (the paper's section 4.1): the variable that changes most often is lowest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hexq_compiler.transitions import Transitions


class Changes(NamedTuple):
    """How often each variable changed: in all, and per step."""

    counts: list[int]
    rates: list[float]

    @property
    def fastest_first(self) -> list[int]:
        return sorted(range(len(self.rates)), key=lambda variable: -round(self.rates[variable], 9))


def count_changes(steps: Transitions, *, evenly: bool) -> Changes:
    """With `evenly`, each state and action weighs alike in the rates, wherever exploration chose to linger."""
    pairs = steps.pairs()
    shares = steps.weight / pairs.sum(steps.weight)[pairs.numbers] if evenly else steps.weight
    changed = np.array([steps.changes(variable) & ~steps.ended for variable in range(len(steps.values))])
    return Changes((changed @ steps.weight).astype(int).tolist(), (changed @ shares / shares.sum()).tolist())
