"""The best flat policy on a model, which is the yardstick for hierarchies and for the stopping rule."""

from __future__ import annotations

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection
from alisp_py.mdp.decision_process import NEARLY_ONE, Mdp
from alisp_py.mdp.discount_search import best_plan, discounts_between
from alisp_py.mdp.graph import reachable
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.markov_chain import Chain
from alisp_py.mdp.policy_iteration import iterate_policies
from alisp_py.mdp.value_iteration import iterate_values
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS

TIE = 1e-9  # values nearer than this, relatively, are equal


def solve(mdp: Mdp, start: Ints | None = None) -> tuple[Floats, Ints]:
    """The best values and policy of a discounted process."""
    never = np.zeros(mdp.size, bool)
    return iterate_policies(mdp, never, iterate_values(mdp, never) if start is None else start)


def ties(scores: Floats, among: Bools) -> Bools:
    """The best of these options in each row."""
    scores = np.where(among, scores, -np.inf)
    best = scores.max(axis=1, keepdims=True)
    return among & (scores >= best - TIE * np.abs(best))


class FlatOptimum:
    """`values` and `policy` are by state, and `q` by state and action. `value` is that of the starts.

    The search may begin from some `actions`, of which NONE or an illegal one stands for no preference.
    """

    def __init__(self, model: FlatModel, discount: float, actions: Ints | None = None) -> None:
        self.model, self.discount, self.mdp = model, discount, model.mdp(discount)
        start = None if actions is None else self._options(actions, model.legal.argmax(axis=1))
        self.values, options = solve(self.mdp, start)
        self.policy, self.q = options % model.actions, self.mdp.backup(self.values).reshape(model.legal.shape)
        self.chain = Chain(self.mdp.chain(options) / (discount or 1), self.mdp.rewards[options])
        self.value = float(model.starts @ self.values)
        # A value near zero may be the sum of large costs and prizes, so those set a floor to the scale.
        turnover = model.starts @ LinearSystem(self.mdp.chain(options)).solve(np.abs(self.chain.rewards))
        self.scale = max(abs(self.value), float(turnover) / 4) or 1.0

    def _options(self, actions: Ints, otherwise: Ints) -> Ints:
        states = np.arange(self.model.size)
        usable = (actions != NONE) & self.model.legal[states, actions]
        return states * self.model.actions + np.where(usable, actions, otherwise)

    def loss(self, value: float) -> float:
        """What a program of this value loses, as a share."""
        return (self.value - value) / self.scale

    def loss_of(self, actions: Ints) -> float:
        """The same for a policy, which acts for the best where it has no action."""
        return self.loss(float(self.model.starts @ self.mdp.evaluate(self._options(actions, self.policy))))

    def good_pairs(self) -> Bools:
        """By state and action: whether some best policy may come to take it."""
        best = ties(self.q, self.model.legal)
        return best & reachable(self.mdp.graph(best.ravel()), self.model.may_start)[:, None]

    @cached_property
    def prize(self) -> float:
        """A round pseudo-reward for achieving a subgoal: at least as much as can be at stake afterwards."""
        most = float(np.abs(self.values[self.good_pairs().any(axis=1)]).max()) or 1.0
        return 10.0 ** np.ceil(np.log10(most) - TIE)

    def is_unbounded(self) -> bool:
        """Whether rewards or costs go on for ever from some start."""
        endless = self.chain.endless() & reachable(self.chain.transitions, self.model.starts > 0)
        return bool(self.chain.rewards[endless].any())


def best_for_goal(model: FlatModel) -> FlatOptimum:
    """With no declared discount the goal is the mean return, and any discount that earns it will do.

    Where steps are free a lower one is preferred, since it is what tells a short way from a long one.
    """
    task, latest = model.program.task, None
    if task.discount < 1:
        return FlatOptimum(model, task.discount)
    discounts, limit = [NEARLY_ONE] if model.steps_cost else [SETTINGS.patient, NEARLY_ONE], task.episode_limit
    if task.time_limited and not task.discount_declared:
        discounts += discounts_between(limit, limit / 8)

    def plan(discount: float) -> FlatOptimum:
        nonlocal latest
        return (latest := FlatOptimum(model, discount, latest and latest.policy))

    return best_plan(
        discounts, plan, lambda each: each.chain.within(model.starts, limit).mean_return, margin=SETTINGS.rounding
    )


def winning_starts(model: FlatModel) -> Bools:
    """For each start, whether it has a way to win."""
    steps = model.transitions
    going_on = steps.take(~steps.ended)
    backwards = selection(going_on.after, going_on.before, (model.size, model.size))
    return reachable(backwards, np.isin(np.arange(model.size), steps.before[model.wins]))[model.starts > 0]
