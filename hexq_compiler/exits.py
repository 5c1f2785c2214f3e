"""The learnt model: each action is explained by as few of the fastest variables as will do.

A *prefix* is the values of the first few variables in order of frequency. If an action taken at a
prefix changes no later variable, never ends the task and is stationary, one rule serves every
state with that prefix. Otherwise it is an exit there (the paper's Definition 1), and its tries
are split by the next variable.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from math import inf
from typing import cast

import numpy as np

from hexq_compiler.experience import Demand, Experience, State, as_states, projection
from hexq_compiler.groups import Flags, Groups
from hexq_compiler.modelling.stationarity import Examination, Verdict, proof_threshold
from hexq_compiler.pools import Branch, Pools, Rule
from hexq_compiler.transitions import Tally

SMALL_WORLD = 40_000  # states times actions, up to which a world is swept in full and solved flat


class Model:
    """Rules over the variables in `order`. Those in `tracked`, by default the same, name the contexts.

    With `seek_goal`, a task that ends in just one state has that state as its `goal`, and arriving
    there is an ordinary move: a slip into the goal would otherwise make an exit of every move near it.
    `test` replaces our test of stationarity.
    """

    def __init__(
        self,
        experience: Experience,
        order: Sequence[int],
        tracked: Sequence[int] = (),
        *,
        seek_goal: bool = True,
        test: Callable[[Pools], list[Verdict]] | None = None,
    ) -> None:
        self.experience, self.actions = experience, experience.actions
        self.order, self.tracked, self.view = tuple(order), tuple(tracked or order), projection(order)
        tries = experience.tally()
        self._survey(tries, seek_goal)
        if self.goal:
            tries = tries._replace(ended=np.zeros_like(tries.ended))

        self._test = test
        self._threshold = proof_threshold((len(tries.pairs()) + 1) * (len(experience.variables) + 1))
        self.verdicts: list[Verdict] = []
        self.last_verdicts: list[Verdict] = []  # those on the rules that use every variable in `order`
        self._depths: list[tuple[Pools, Flags]] = []  # the pools of each, and which of them make a rule
        self._rules_by_prefix: dict[State, list[Rule | None]] = {}
        prefixes = np.zeros_like(tries.values[0])
        for depth, variable in enumerate(self.order, 1):
            prefixes = Groups(prefixes, tries.values[variable]).numbers
            pools = Pools(tries, self.order[:depth], prefixes)
            is_explained = self._explain(pools)
            self._depths.append((pools, is_explained))
            tries = pools.tries_of(~is_explained)

    def _survey(self, tries: Tally, seek_goal: bool) -> None:
        """Finds the states that were met, the goal if there is one, and a cost to assume of what was never tried."""
        values = tries.values[list(self.order)]
        views = Groups(*values).numbers
        met = np.concatenate([np.fromiter(self.experience.starts, int), tries.before, tries.after[~tries.ended]])
        self.met = values[:, met[Groups(views[met]).firsts]]  # by variable and state
        endings = tries.after[tries.ended]
        self.ends = len(endings) > 0
        has_goal = seek_goal and len(Groups(views[endings])) == 1 and views[endings[0]] not in views[met]
        self.goal = self.view(self.experience.states[endings[0]]) if has_goal else None
        worst = float(tries.reward.min(initial=0)) or -1.0
        self.untried = Rule(
            [Branch(1.0, (), worst)], worst, reward_variance=0.0, leaves=False, count=0, tried_in=met[:0]
        )

    def _explain(self, pools: Pools) -> Flags:
        """Which pools make a rule. At the last depth all must, whatever the verdicts on them."""
        tries, groups, later = pools.tries, pools.groups, list(self.order[len(pools.seen) :])
        is_explained = ~groups.any(tries.changed[:, later].any(axis=1) | (tries.ended & bool(later)))
        is_tested = is_explained & pools.is_noisy & groups.varies(tries.before)
        verdicts = self._examine(pools.only(is_tested)) if is_tested.any() else []
        self.verdicts += verdicts
        if later:
            is_explained[is_tested] = [not verdict.depends for verdict in verdicts]
        else:
            self.last_verdicts = verdicts
        return is_explained

    def _examine(self, pools: Pools) -> list[Verdict]:
        return self._test(pools) if self._test else Examination(pools, self.tracked, self._threshold).verdicts()

    @cached_property
    def rules(self) -> dict[tuple[State, int], Rule | None]:
        """By prefix and action; None where later variables are needed. Most models are built only for verdicts."""
        rules: dict[tuple[State, int], Rule | None] = {}
        for pools, is_explained in self._depths:
            explained = pools.only(is_explained)
            rules |= dict.fromkeys(pools.keys())
            rules.update(zip(explained.keys(), explained.rules(), strict=True))
        return rules

    @cached_property
    def noisy_actions(self) -> set[int]:
        return {action for (_, action), rule in self.rules.items() if rule and rule.is_noisy}

    @cached_property
    def starts(self) -> Counter[State]:
        starts: Counter[State] = Counter()
        for number, count in self.experience.starts.items():
            starts[self.view(self.experience.states[number])] += count
        return starts

    def contexts(self, rule: Rule) -> list[State]:
        """Those in which a rule was tried."""
        states = map(self.experience.states.__getitem__, rule.tried_in.tolist())
        return list(dict.fromkeys(map(projection(self.tracked), states)))

    def doubts(self, *, suspected: bool) -> list[Demand]:
        """The tries that would settle the suspected dependences, or else the mere oddities."""
        return [retry for verdict in self.verdicts if verdict.depends == suspected for retry in verdict.retries]

    def rules_at(self, prefix: State) -> list[Rule | None]:
        """What each action does here, or None if that takes more variables. What was never tried is `untried`."""
        rules: list[Rule | None] = [None] * len(self.actions)
        for depth in range(1, len(prefix) + 1):
            shorter = prefix[:depth]
            if (known := self._rules_by_prefix.get(shorter)) is None:
                known = [rule or self.rules.get((shorter, action), self.untried) for action, rule in enumerate(rules)]
                self._rules_by_prefix[shorter] = known
            if all(rules := known):
                break
        return rules

    def rules_in(self, state: State) -> list[Rule]:
        """The same for a whole state, where every action has a rule."""
        return cast(list[Rule], self.rules_at(state))

    @cached_property
    def all_states(self) -> list[State]:
        """Those that were met, and those that the rules lead to."""
        return self.states_if_small or self._reachable(inf)

    @cached_property
    def states_if_small(self) -> list[State]:
        """The same, or none if the world is large."""
        return self._reachable(SMALL_WORLD / len(self.actions))

    def _reachable(self, limit: float) -> list[State]:
        if self.met.shape[1] > limit:
            return []
        states = as_states(self.met)
        known = {*states, self.goal}
        for state in states:
            if len(states) > limit:
                return []
            for rule in self.rules_in(state):
                for _, head, _ in rule.branches:
                    if head and (after := head + state[len(head) :]) not in known:
                        known.add(after)
                        states.append(after)
        return states
