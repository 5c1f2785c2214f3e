"""The best flat policy on a model, which is the yardstick for hierarchies and for the stopping rule."""

from __future__ import annotations

from functools import partial

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints
from alisp_py.mdp.decision_process import NEARLY_ONE
from alisp_py.mdp.discount_search import best_plan, discounts_between
from alisp_py.mdp.graph import reachable
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.markov_chain import Chain
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS
from hexq_compiler.sub_mdps import best_policy

TIE = 1e-9  # values nearer than this, relatively, are equal


def ties(scores: Floats, among: Bools) -> Bools:
    """The best of these columns in each row."""
    scores = np.where(among, scores, -np.inf)
    best = scores.max(axis=1, keepdims=True)
    return among & (scores >= best - TIE * np.abs(best))


class FlatOptimum:
    """`values` and `policy` are by state, and `q` by state and action. `value` is that of the starts."""

    def __init__(self, model: FlatModel, discount: float) -> None:
        self.model, self.discount, self.mdp = model, discount, model.mdp(discount)
        self.values, options = best_policy(self.mdp)
        self.policy, self.q = options % model.actions, self.mdp.backup(self.values).reshape(model.legal.shape)
        self.chain = Chain(self.mdp.chain(options) / (discount or 1), self.mdp.rewards[options])
        self.value = float(model.starts @ self.values)
        # A value near zero may be the sum of large costs and prizes, so those set a floor to the scale.
        turnover = model.starts @ LinearSystem(self.mdp.chain(options)).solve(np.abs(self.chain.rewards))
        self.scale = max(abs(self.value), float(turnover) / 4) or 1.0

    def loss(self, value: float) -> float:
        """What a program of this value loses, as a share."""
        return (self.value - value) / self.scale

    def loss_of(self, actions: Ints) -> float:
        """The same for a policy, which acts for the best where its action is NONE or illegal."""
        states = np.arange(self.model.size)
        actions = np.where((actions != NONE) & self.model.legal[states, actions], actions, self.policy)
        return self.loss(float(self.model.starts @ self.mdp.evaluate(states * self.model.actions + actions)))

    def good_pairs(self) -> Bools:
        """By state and action: whether some best policy may come to take it."""
        best = ties(self.q, self.model.legal)
        return best & reachable(self.mdp.graph(best.ravel()), self.model.may_start)[:, None]

    @cached_property
    def pseudo_reward(self) -> float:
        """A round reward for achieving a subgoal: at least as much as can be gained or lost afterwards."""
        most = float(np.abs(self.values[self.good_pairs().any(axis=1)]).max()) or 1.0
        return 10.0 ** np.ceil(np.log10(most) - TIE)

    def is_unbounded(self) -> bool:
        """Whether rewards or costs go on for ever from some start, with no discount or time limit to bound them."""
        if self.model.program.discount < 1 or self.model.time_limit:
            return False
        endless = self.chain.endless() & reachable(self.chain.transitions, self.model.starts > 0)
        return bool(self.chain.rewards[endless].any())


def discounts_for(model: FlatModel, shortest: float) -> list[float]:
    """Those worth trying, the preferred first. Their horizons go down to the `shortest` share of a time limit.

    With no declared discount the goal is the mean return, and any discount that earns it will do. Where steps are
    free a lower one is preferred, since it is what tells a short path from a long one.
    """
    task, limit = model.program.task, model.time_limit
    if task.discount < 1:
        return [task.discount]
    discounts = [NEARLY_ONE] if model.steps_cost else [SETTINGS.free_discount, NEARLY_ONE]
    return discounts + (discounts_between(limit, limit * shortest) if limit else [])


def best_for_goal(model: FlatModel) -> FlatOptimum:
    def mean_return(optimum: FlatOptimum) -> float:
        return optimum.chain.within(model.starts, model.time_limit or model.program.episode_limit).mean_return

    discounts = discounts_for(model, shortest=1 / 8)
    if len(discounts) == 1:
        return FlatOptimum(model, discounts[0])
    return best_plan(discounts, partial(FlatOptimum, model), mean_return, margin=SETTINGS.rounding)
