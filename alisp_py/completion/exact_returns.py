"""What a chooser earns and where it goes, from the Markov chain that it makes of a model."""

from __future__ import annotations

from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from alisp_py.completion.choosers import FAILURE, Chooser, Decision, Estimate, Visit, decide
from alisp_py.completion.settings import SETTINGS, Budget
from alisp_py.environments.model import Model
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.mdp.arrays import Floats
from alisp_py.mdp.markov_chain import Chain, Chances, unrolled


class Expectation(NamedTuple):
    returns: Floats  # undiscounted, and discounted
    visits: list[Visit]


class Chains:
    """What follows an action is worked out once for all choosers."""

    def __init__(self, stepper: Stepper, model: Model, budget: Budget) -> None:
        self.stepper, self.model, self.budget = stepper, model, budget
        self._starts = [(chance, stepper.arrive(start)) for chance, start in model.starts()]
        self._move = cache(self._move_anew)

    def expectation(self, chooser: Chooser, horizon: int, most_nodes: int) -> Expectation | None:
        """The chooser's returns and visits within the horizon, or None if its chain has too many nodes."""
        decided: list[tuple[list[Decision], bool]] = []  # in each node, and whether that has failed

        def move(position: Position) -> tuple[float, Chances[Position]]:
            acting, decisions = decide(self.stepper, position, chooser)
            decided.append((decisions, acting is None))
            return self._move(acting) if acting else (0.0, [])

        found = unrolled(self._starts, move, most_nodes)
        self.budget.spend(SETTINGS.node_work * len(decided))
        if not found:
            return None
        # With the arrows reversed and the starts as rewards, a chain's values are its expected visits.
        (forwards, rewards), starts = found
        backwards, discount = forwards.T.tocsr(), self.stepper.task.discount
        times, sweeps = Chain(backwards, starts).values_within(horizon)
        discounted = times if discount == 1 else Chain(discount * backwards, starts).values_within(horizon)[0]
        self.budget.spend(SETTINGS.node_work * sweeps * (1 + backwards.nnz / 3000))
        visits = [Visit(made, n, failed) for (made, failed), n in zip(decided, times.tolist(), strict=True) if made]
        return Expectation(np.array([times, discounted]) @ rewards, visits)

    def _move_anew(self, acting: Position) -> tuple[float, Chances[Position]]:
        self.budget.spend(SETTINGS.new_step_work)
        outcomes = self.model.outcomes(self.stepper.observation(acting), self.stepper.action(acting))
        onward = [(chance, self.stepper.arrive(seen, acting)) for chance, seen, _, ended in outcomes if not ended]
        return sum(chance * reward for chance, _, reward, _ in outcomes), onward


def exact_estimate(trained: Expectation, finished: Expectation | None, tolerances: Floats) -> Estimate:
    failures = sum(visit.times for visit in finished.visits if visit.failed) if finished else inf
    if failures or not finished:
        return Estimate(FAILURE * (1 + failures), 0.0, float(trained.returns[0]), -inf)
    loss = ((trained.returns - finished.returns) / tolerances).max()
    return Estimate(float(loss), 0.0, float(trained.returns[0]), float(finished.returns[0]))
