"""The paper's test of stationarity (section 6.1): does any window of time differ from the long-term average?"""

from __future__ import annotations

from collections import Counter, defaultdict

from scipy.stats import binom, ks_2samp

from hexq_compiler.experience import Outcome, State, projection
from hexq_compiler.modelling.stationarity import Verdict
from hexq_compiler.pools import Pools

WINDOW = 20  # successive tries
CONFIDENCE = 1e-6  # the paper gives none; at 0.01, most moves of the noisy taxi become exits
REMEMBERED = 200  # tries of each state and action whose order in time is kept


class History:
    def __init__(self) -> None:
        self._tries: dict[tuple[int, int], list[tuple[int, Outcome]]] = defaultdict(list)

    def note(self, time: int, state_number: int, action: int, outcome: Outcome) -> None:
        if len(tries := self._tries[state_number, action]) < REMEMBERED:
            tries.append((time, outcome))

    def verdicts(self, pools: Pools) -> list[Verdict]:
        view, verdicts = projection(pools.seen), []
        for (_, action), span in zip(pools.keys(), pools.spans, strict=True):
            states = set(pools.tries.before[span].tolist())
            tries = sorted(tried for state in states for tried in self._tries[state, action])
            nexts, rewards = [view(state) for _, (state, _, _) in tries], [reward for _, (_, reward, _) in tries]
            verdicts.append(Verdict(depends=_drifts(nexts, rewards)))
        return verdicts


def _drifts(nexts: list[State], rewards: list[float]) -> bool:
    """By a binomial test of each next state, and a Kolmogorov-Smirnov test of the rewards."""
    windows = [slice(start, start + WINDOW) for start in range(0, len(nexts) - WINDOW + 1, WINDOW)]
    if not windows:
        return False
    overall, most = Counter(nexts), Counter[State]()
    for window in windows:
        most |= Counter(nexts[window])
    shares = [count / len(nexts) for count in overall.values()]
    if binom.sf([most[state] - 1 for state in overall], WINDOW, shares).min() < CONFIDENCE:
        return True
    samples = {tuple(sorted(rewards[window])) for window in windows} if len(set(rewards)) > 1 else ()
    return any(ks_2samp(sample, rewards, method="asymp").pvalue < CONFIDENCE for sample in samples)
