"""Does what an action does depend on variables that a level cannot see (the paper's section 6.1)?"""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from alisp_py.mdp.arrays import Bools
from hexq_compiler.exits import Pools
from hexq_compiler.groups import Groups
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import State


def differs_by_state(pools: Pools) -> Bools:
    """The test for a model, whose chances are exact: do two states of a pool differ in their outcomes or rewards?"""
    steps, pairs = pools.steps, Groups(pools.groups.numbers, pools.steps.before)
    # Two different distributions almost never give the same mean of random marks.
    marks = np.random.default_rng(0).random(len(pools.branches))[pools.branches.numbers]
    means = np.array([pairs.mean(each, steps.weight)[pairs.numbers] for each in (marks, steps.reward)])
    alike = np.isclose(means, means[:, pools.groups.firsts[pools.groups.numbers]], rtol=1e-9, atol=1e-12)
    return pools.groups.any(~(alike[0] & alike[1]))


def never_differs(pools: Pools) -> Bools:
    return np.zeros(len(pools.groups), bool)


class History:
    """The paper's test, on experience: does any window of time differ from the long-term average?"""

    def __init__(self) -> None:
        self._tries: dict[tuple[int, int], list[tuple[int, State, float]]] = defaultdict(list)

    def note(self, time: int, state_number: int, action: int, after: State, reward: float) -> None:
        if len(tries := self._tries[state_number, action]) < SETTINGS.remembered:
            tries.append((time, after, reward))

    def differs_by_time(self, pools: Pools, order: list[int]) -> Bools:
        """`order` has the index in a noted state of each of the pools' variables."""
        verdicts = []
        for states, (_, action) in zip(
            np.split(pools.steps.before, pools.groups.firsts[1:]), pools.keys(), strict=True
        ):
            tries = sorted(tried for state in set(states.tolist()) for tried in self._tries[state, action])
            prefixes = [tuple([after[each] for each in order[: pools.depth]]) for _, after, _ in tries]
            verdicts.append(_drifts(prefixes, [reward for _, _, reward in tries]))
        return np.array(verdicts)


def _drifts(nexts: list[State], rewards: list[float]) -> bool:
    """By a binomial test of each next state, and a Kolmogorov-Smirnov test of the rewards."""
    from scipy.stats import binom, ks_2samp  # slow to import, and only the paper's method needs them

    size = SETTINGS.window
    windows = [slice(start, start + size) for start in range(0, len(nexts) - size + 1, size)]
    if not windows:
        return False
    overall, most = Counter(nexts), Counter[State]()
    for window in windows:
        most |= Counter(nexts[window])
    shares = [count / len(nexts) for count in overall.values()]
    if binom.sf([most[state] - 1 for state in overall], size, shares).min() < SETTINGS.significance:
        return True
    samples = {tuple(sorted(rewards[window])) for window in windows} if len(set(rewards)) > 1 else ()
    return any(ks_2samp(sample, rewards, method="asymp").pvalue < SETTINGS.significance for sample in samples)
