"""The learnt model: each action is explained by as few of the fastest variables as will do.

A *prefix* is the values of the first few variables in order of frequency. If an action taken at a
prefix changes no later variable, never ends the task and is stationary, one rule serves every
state with that prefix. Otherwise it is an exit there (the paper's Definition 1), and its samples
are split by the next variable.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from hexq_compiler.modelling.experience import Demand, Experience, State, projection
from hexq_compiler.modelling.stationarity import Sample, Verdict, examine, proof_threshold

DISTINCT_REWARDS = 8  # more than these are taken for a continuous distribution, and compared in bins
REWARD_BINS = 3

Test = Callable[[Sequence[Sample], int, Sequence[int]], Verdict]  # of samples, their action and the variables seen


class Branch(NamedTuple):
    """One way that an action turns out. `state` is None if the task ends."""

    probability: float
    state: State | None
    reward: float


@dataclass(frozen=True)
class Rule:
    """What an action does at a prefix, from `count` tries in these `contexts`."""

    branches: tuple[Branch, ...]
    reward: float
    reward_variance: float = 0.0  # beyond what the branch explains
    count: int = 0
    contexts: tuple[State, ...] = ()

    @property
    def is_noisy(self) -> bool:
        return len(self.branches) > 1 or self.reward_variance > 0

    def successors(self, state: State) -> list[tuple[float, State]]:
        """Where the action leads from a state that starts with the rule's prefix, unless the task ends."""
        return [(chance, head + state[len(head) :]) for chance, head, _ in self.branches if head is not None]

    def leaves(self, state: State) -> bool:
        return any(head is None or head != state[: len(head)] for _, head, _ in self.branches)


class _Pair(NamedTuple):
    """One state and action as the model's variables show it. `depth` variables hold all that it changed."""

    state: State
    view: State
    action: int
    outcomes: list[tuple[State | None, float, int]]
    depth: int


class Model:
    """Rules over the variables in `order`. Those in `tracked`, by default the same, name the contexts.

    With `seek_goal`, a task that ends in just one state has that state as its `goal`, and arriving
    there is an ordinary move: a slip into the goal would otherwise make an exit of every move near it.
    """

    def __init__(
        self,
        experience: Experience,
        order: Sequence[int],
        tracked: Sequence[int] = (),
        *,
        seek_goal: bool = True,
        test: Test | None = None,
    ) -> None:
        self.experience, self.order, self.tracked, self.test = experience, tuple(order), tuple(tracked or order), test
        self.actions = experience.actions
        self.view = cache(projection(order))
        self.rules: dict[tuple[State, int], Rule | None] = {}  # None: later variables are needed
        self.verdicts: list[Verdict] = []
        self.last_verdicts: list[Verdict] = []  # those on the rules that use every variable in `order`
        self.starts: Counter[State] = Counter()
        for state, count in experience.starts.items():
            self.starts[self.view(state)] += count
        self._survey(seek_goal)
        pairs = [self._pair(state, action) for state, tried in experience.tried.items() for action in tried]
        self._threshold = proof_threshold((len(pairs) + 1) * (len(experience.variables) + 1))
        for depth in range(1, len(order) + 1):
            pairs = self._explain(pairs, depth)
        self.noisy_actions = {action for (_, action), rule in self.rules.items() if rule and rule.is_noisy}

    def _survey(self, seek_goal: bool) -> None:
        """Finds the states, the goal if there is one, and a cost to assume of what was never tried."""
        self.states = dict.fromkeys([*self.starts, *map(self.view, self.experience.tried)])
        endings, worst = set(), 0.0
        for tried in self.experience.tried.values():
            for outcomes in tried.values():
                for state, reward, ended in outcomes:
                    worst = min(worst, reward)
                    if ended:
                        endings.add(self.view(state))
                    else:
                        self.states[self.view(state)] = None
        self.ends = bool(endings)
        self.goal = endings.pop() if seek_goal and len(endings) == 1 and endings.isdisjoint(self.states) else None
        self.untried = Rule((Branch(1.0, (), worst or -1.0),), worst or -1.0)

    def _pair(self, state: State, action: int) -> _Pair:
        view, outcomes, depth = self.view(state), [], 0
        for (after, reward, ended), count in self.experience.tried[state][action].items():
            seen = None if ended and self.goal is None else self.view(after)
            outcomes.append((seen, reward, count))
            depth = depth if seen else len(view)
            while after is not state and depth < len(view) and seen and seen[depth:] != view[depth:]:
                depth += 1
        return _Pair(state, view, action, outcomes, depth)

    def _explain(self, pairs: list[_Pair], depth: int) -> list[_Pair]:
        """Makes the rules of this depth, and returns the pairs that need more variables."""
        groups = defaultdict(list)
        for pair in pairs:
            groups[pair.view[:depth], pair.action].append(pair)
        is_last = depth == len(self.order)
        deeper = []
        for (prefix, action), group in groups.items():
            rule = self._rule(group, depth) if all(pair.depth <= depth for pair in group) else None
            if rule and rule.is_noisy and len(group) > 1:
                verdict = self._examine(group, depth)
                self.verdicts.append(verdict)
                if is_last:
                    self.last_verdicts.append(verdict)
                elif verdict.depends:
                    rule = None
            self.rules[prefix, action] = rule
            if rule is None:
                deeper += group
        return deeper

    def _rule(self, group: list[_Pair], depth: int) -> Rule:
        rewards: dict[State | None, dict[float, int]] = defaultdict(lambda: defaultdict(int))
        for pair in group:
            for state, reward, count in pair.outcomes:
                rewards[state and state[:depth]][reward] += count
        total = sum(sum(counts.values()) for counts in rewards.values())
        branches, variance = [], 0.0
        for head, counts in rewards.items():
            mean = _mean(counts)
            variance += sum(count * (reward - mean) ** 2 for reward, count in counts.items()) / total
            branches.append(Branch(sum(counts.values()) / total, head, mean))
        chances: dict[float, float] = defaultdict(float)
        for branch in branches:
            chances[branch.reward] += branch.probability
        context_of = projection(self.tracked)
        contexts = tuple(dict.fromkeys(context_of(pair.state) for pair in group))
        return Rule(tuple(branches), _mean(chances), variance, total, contexts)

    def _examine(self, group: list[_Pair], depth: int) -> Verdict:
        rewards = {reward for pair in group for _, reward, _ in pair.outcomes}
        low, span = min(rewards), max(rewards) - min(rewards)
        context_of = projection(self.tracked)
        columns: dict[Hashable, int] = {}
        cells = []
        for row, pair in enumerate(group):
            for state, reward, count in pair.outcomes:
                if len(rewards) > DISTINCT_REWARDS:
                    reward = min(int(REWARD_BINS * (reward - low) / span), REWARD_BINS - 1)
                cells.append((row, columns.setdefault((state and state[:depth], reward), len(columns)), count))
        table = [[0] * len(columns) for _ in group]
        for row, column, count in cells:
            table[row][column] += count
        samples = [Sample(p.state, context_of(p.state), tuple(row)) for p, row in zip(group, table, strict=True)]
        if self.test:
            return self.test(samples, group[0].action, self.order[:depth])
        unseen = [variable for variable in self.experience.variables if variable not in self.order[:depth]]
        return examine(samples, group[0].action, unseen, self._threshold)

    def doubts(self, *, suspected: bool) -> list[Demand]:
        """The tries that would settle the suspected dependences, or else the mere oddities."""
        return [retry for verdict in self.verdicts if verdict.depends == suspected for retry in verdict.retries]

    def rule(self, prefix: State, action: int) -> Rule | None:
        """What the action does here, or None if that takes more variables. What was never tried is `untried`."""
        for depth in range(1, len(prefix) + 1):
            if rule := self.rules.get((prefix[:depth], action), self.untried):
                return rule
        return None

    def full_rule(self, state: State, action: int) -> Rule:
        return self.rule(state, action) or self.untried

    def reachable(self, limit: float) -> list[State] | None:
        """Every state that was met or that the rules lead to, or None if there are more than `limit`."""
        states, known = list(self.states), {*self.states, self.goal}
        for state in states:
            if len(states) > limit:
                return None
            for action in self.actions:
                for _, after in self.full_rule(state, action).successors(state):
                    if after not in known:
                        known.add(after)
                        states.append(after)
        return states


def _mean(weights: dict[float, int] | dict[float, float]) -> float:
    """The weighted mean of the keys, free of rounding when there is only one."""
    first = next(iter(weights))
    return first + sum((value - first) * weight for value, weight in weights.items()) / sum(weights.values())
