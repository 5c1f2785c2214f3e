"""The stopping rule for noisy worlds: would the best policy hold up in the other worlds that fit the samples?"""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from scipy import sparse

from hexq_compiler.hierarchy.flat import FlatSolution
from hexq_compiler.hierarchy.policy_iteration import Table
from hexq_compiler.modelling.pools import Rule

DRAWS = 30
QUANTILE = 0.9  # of the draws, in which the policy must lose no more than...
REGRET = 0.035  # ...this share of its value
CHEAP_STEPS = 10_000  # until so many are spent, the regret allowed is smaller in proportion
UNSEEN = 0.3  # tries credited to an outcome that only other noisy actions have had in a state
COVERED = 0.8  # of the blame for the regret, by the rules that get more tries


class Posterior:
    """Draws worlds by the Bayesian bootstrap. States that share a rule share its draw."""

    def __init__(self, flat: FlatSolution) -> None:
        self.mdp, self.random = flat.mdp, np.random.default_rng(flat.model.experience.steps)
        states, owners = list(self.mdp.nodes), self.mdp.table.owners
        numbers: dict[Rule, int] = {}
        self.rule_numbers = np.array([numbers.setdefault(rule, len(numbers)) for _, rule in flat.choices])
        self.errors = np.array([(rule.reward_variance / max(rule.count, 1)) ** 0.5 for _, rule in flat.choices])
        slots: dict[tuple[Rule, int], tuple[int, float]] = {}  # by rule and branch: a number, and the tries
        cells, seen = [], []
        nearby: dict[int, dict[int, float]] = defaultdict(dict)  # by node: where noisy actions led, and for what
        for row, (action, rule) in enumerate(flat.choices):
            rewards = {}
            for index, (chance, head, reward) in enumerate(rule.branches):
                node = -1 if head is None else self.mdp.nodes.get(head + states[owners[row]][len(head) :], -1)
                slot, _ = slots.setdefault((rule, index), (len(slots), chance * max(rule.count, 1)))
                cells.append((row, node, slot, reward))
                rewards[node] = reward
            seen.append(rewards)
            if action in flat.model.noisy_actions:
                nearby[owners[row]] |= rewards
        tries = [count for _, count in slots.values()]
        for row, (action, _) in enumerate(flat.choices):
            for node, reward in nearby[owners[row]].items():
                if action in flat.model.noisy_actions and node not in seen[row]:
                    cells.append((row, node, len(tries), reward))
                    tries.append(UNSEEN)
        self.tries = np.array(tries)
        self.rows, self.nodes, self.slots = np.array([cell[:3] for cell in cells]).T
        self.rewards = np.array([cell[3] for cell in cells])

    def draw(self) -> Table:
        weights = self.random.gamma(self.tries)[self.slots]
        chances = weights / np.bincount(self.rows, weights)[self.rows]
        noise = self.random.standard_normal(len(self.errors))[self.rule_numbers]
        rewards = np.bincount(self.rows, chances * self.rewards) + noise * self.errors
        goes_on, table = self.nodes >= 0, self.mdp.table
        cells = self.mdp.discount * chances[goes_on], (self.rows[goes_on], self.nodes[goes_on])
        return Table(table.owners, rewards, sparse.csr_array(cells, shape=table.transitions.shape))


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
