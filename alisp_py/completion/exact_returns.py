"""What a chooser earns and where it goes, from the Markov chain that it makes of a model."""

from __future__ import annotations

from collections import defaultdict
from math import inf
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.completion.choosers import FAILURE, Chooser, Estimate, Visit, decide
from alisp_py.completion.settings import SETTINGS, Budget
from alisp_py.environments.model import Model
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.mdp.arrays import Floats
from alisp_py.mdp.markov_chain import Chain


class Expectation(NamedTuple):
    returns: Floats  # undiscounted, and discounted
    visits: list[Visit]


class Chains:
    """What follows an action is worked out once for all choosers."""

    def __init__(self, stepper: Stepper, model: Model, budget: Budget) -> None:
        self.stepper, self.model, self.budget = stepper, model, budget
        self._moves: dict[Position, tuple[float, list[Position], list[float]]] = {}
        self._starts: defaultdict[Position, float] = defaultdict(float)
        for chance, start in model.starts():
            self._starts[stepper.arrive(start)] += chance

    def expectation(self, chooser: Chooser, horizon: int, most_nodes: int) -> Expectation | None:
        """None if the chain has too many nodes."""
        order = list(self._starts)
        nodes = {position: node for node, position in enumerate(order)}
        rewards, failures, made, targets, chances, firsts = [], [], [], [], [], [0]
        for position in order:
            acting, decisions = decide(self.stepper, position, chooser)
            reward, following, weights = self._move(acting) if acting else (0.0, [], [])
            for each in following:
                targets.append(nodes.setdefault(each, len(order)))
                if len(nodes) > len(order):
                    order.append(each)
            chances += weights
            firsts.append(len(targets))
            rewards.append(reward)
            failures.append(acting is None)
            made.append(decisions)
            if len(order) > most_nodes:
                self.budget.spend(SETTINGS.node_work * len(order))
                return None
        # With the arrows reversed and the starts as rewards, a chain's values are its expected visits.
        backwards = sparse.csr_array((chances, targets, firsts), (len(order), len(order))).T.tocsr()
        starts = np.pad([*self._starts.values()], (0, len(order) - len(self._starts)))
        times, sweeps = Chain(backwards, starts).values_within(horizon)
        discount = self.stepper.task.discount
        discounted = times if discount == 1 else Chain(discount * backwards, starts).values_within(horizon)[0]
        self.budget.spend(SETTINGS.node_work * (len(order) + sweeps * (1 + len(targets) / 3000)))
        visits = [Visit(*each) for each in zip(made, times.tolist(), failures, strict=True) if each[0]]
        return Expectation(np.array([times, discounted]) @ rewards, visits)

    def _move(self, acting: Position) -> tuple[float, list[Position], list[float]]:
        if acting not in self._moves:
            self.budget.spend(SETTINGS.new_step_work)
            outcomes = self.model.outcomes(self.stepper.observation(acting), self.stepper.action(acting))
            onward = [(chance, observation) for chance, observation, _, ended in outcomes if not ended]
            self._moves[acting] = (
                sum(chance * reward for chance, _, reward, _ in outcomes),
                [self.stepper.arrive(observation, acting) for _, observation in onward],
                [chance for chance, _ in onward],
            )
        return self._moves[acting]


def exact_estimate(trained: Expectation, finished: Expectation | None, tolerances: Floats) -> Estimate:
    failures = sum(visit.times for visit in finished.visits if visit.failed) if finished else inf
    if failures or not finished:
        return Estimate(FAILURE * (1 + failures), 0.0, float(trained.returns[0]), -inf)
    loss = ((trained.returns - finished.returns) / tolerances).max()
    return Estimate(float(loss), 0.0, float(trained.returns[0]), float(finished.returns[0]))
