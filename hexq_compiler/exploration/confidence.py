"""The stopping rule for noisy worlds: would the best policy hold up in the other worlds that fit the samples?"""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate

import numpy as np
from scipy import sparse

from hexq_compiler.experience import State
from hexq_compiler.hierarchy.flat import FlatSolution
from hexq_compiler.hierarchy.policy_iteration import Table
from hexq_compiler.pools import Rule

DRAWS = 30
QUANTILE = 0.9  # of the draws, in which the policy must lose no more than...
REGRET = 0.035  # ...this share of its value
CHEAP_STEPS = 10_000  # until so many are spent, the regret allowed is smaller in proportion
UNSEEN = 0.3  # tries credited to an outcome that only other noisy actions have had in a state
COVERED = 0.8  # of the blame for the regret, by the rules that get more tries
ENDED = -1  # in place of a node


class Posterior:
    """Draws worlds by the Bayesian bootstrap. States that share a rule share its draw.

    Each branch of a rule has a *slot*, whose weight is drawn from its `tries`. A *cell* is one outcome of one
    of the table's rows: it has a row, a next node, a slot and a reward.
    """

    def __init__(self, flat: FlatSolution) -> None:
        self.mdp, self.random = flat.mdp, np.random.default_rng(flat.model.experience.steps)
        numbers: dict[Rule, int] = {}
        self.rule_numbers = np.array([numbers.setdefault(rule, len(numbers)) for _, rule in flat.choices])
        self.errors = np.array([(rule.reward_variance / max(rule.count, 1)) ** 0.5 for _, rule in flat.choices])
        first_slots = list(accumulate((len(rule.branches) for rule in numbers), initial=0))
        tries = [chance * max(rule.count, 1) for rule in numbers for chance, _, _ in rule.branches]
        states, owners = list(self.mdp.nodes), self.mdp.table.owners.tolist()
        cells = [
            (row, ENDED if head is None else self._node(head, states[owners[row]]), slot, reward)
            for row, (_, rule) in enumerate(flat.choices)
            for slot, (_, head, reward) in enumerate(rule.branches, first_slots[numbers[rule]])
        ]
        for row, node, reward in _unseen(flat, cells):
            cells.append((row, node, len(tries), reward))
            tries.append(UNSEEN)
        columns = np.array(cells).T
        self.rows, self.nodes, self.slots = columns[:3].astype(int)
        self.rewards, self.tries = columns[3], np.array(tries)

    def _node(self, head: State, state: State) -> int:
        return self.mdp.nodes.get(head + state[len(head) :], ENDED)

    def draw(self) -> Table:
        weights = self.random.gamma(self.tries)[self.slots]
        chances = weights / np.bincount(self.rows, weights)[self.rows]
        noise = self.random.standard_normal(len(self.errors))[self.rule_numbers]
        rewards = np.bincount(self.rows, chances * self.rewards) + noise * self.errors
        goes_on, table = self.nodes != ENDED, self.mdp.table
        cells = self.mdp.discount * chances[goes_on], (self.rows[goes_on], self.nodes[goes_on])
        return Table(table.owners, rewards, sparse.csr_array(cells, shape=table.transitions.shape))


def _unseen(flat: FlatSolution, cells: list[tuple[int, int, int, float]]) -> list[tuple[int, int, float]]:
    """The row, node and reward of each outcome that a noisy action has not had in a state, and another one has."""
    owners = flat.mdp.table.owners.tolist()
    seen: dict[int, set[int]] = defaultdict(set)  # by row
    nearby: dict[int, dict[int, float]] = defaultdict(dict)  # by owner
    for row, node, _, reward in cells:
        if flat.choices[row][0] in flat.model.noisy_actions:
            seen[row].add(node)
            nearby[owners[row]][node] = reward
    return [
        (row, node, reward)
        for row, own in seen.items()
        for node, reward in nearby[owners[row]].items()
        if node not in own
    ]


def shaky_rules(flat: FlatSolution, *, is_flat: bool) -> list[tuple[int, Rule]]:
    """The rules, each after its action, whose sampling error may be costing too much. None if it is not."""
    posterior, plan = Posterior(flat), flat.mdp.plan
    scores = flat.mdp.table.scores(plan.values)
    regrets, blame = [], np.zeros(len(scores))
    for _ in range(DRAWS):
        world = posterior.draw()
        ours = world.evaluate(plan.rows)
        best = world.improve(ours)
        regrets.append(flat.start @ (best.values - ours.values))
        # A row is to blame as far as the two policies differ in using it, and the draw has changed its score.
        shift = np.zeros(len(scores))
        shift[best.rows] += best.visits(flat.start)
        shift[ours.rows] -= ours.visits(flat.start)
        suspicion = np.abs(shift * (world.scores(plan.values) - scores))
        blame += regrets[-1] * suspicion / (suspicion.sum() or 1)
    allowed = REGRET * flat.scale * min(1, flat.model.experience.steps / CHEAP_STEPS)
    # With no rule shared, there are many near ties, and the luckiest of each flatters the policy in every draw.
    if np.quantile(regrets, QUANTILE) <= (allowed / 2 if is_flat else allowed):
        return []
    by_rule = np.bincount(posterior.rule_numbers, blame)
    worst = np.argsort(-by_rule)
    count = np.searchsorted(np.cumsum(by_rule[worst]), COVERED * by_rule.sum()) + 1
    choices = dict(zip(posterior.rule_numbers.tolist(), flat.choices, strict=True))
    return [choices[number] for number in worst[:count].tolist()]
