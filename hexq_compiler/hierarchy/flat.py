"""The best flat policy on a model, which is the yardstick for hierarchies and for the stopping rule."""

from __future__ import annotations

import numpy as np

from hexq_compiler.exits import Model
from hexq_compiler.levels import WHOLE_TASK, Level
from hexq_compiler.sub_mdps import SubMDP

TOLERANCE = 0.02  # the share of the value that a noisy world's hierarchy may lose
ROUNDING = 1e-3  # the same, in a world with no noise
ENDLESS = 1e5  # steps in an episode


class FlatSolution:
    """`start` and `visits` are by node of the `mdp`, and `choices` has the action and the rule of each of its rows."""

    def __init__(self, model: Model, discount: float) -> None:
        self.model = model
        self.level = Level(model, None, len(model.order))
        self.mdp = mdp = SubMDP(self.level, WHOLE_TASK, discount, model.starts)
        self.start = np.array([model.starts[state] for state in mdp.nodes]) / model.starts.total()
        self.visits = mdp.plan.visits(self.start)
        self.choices = [(option.action, self.level.moves[place][option]) for place, option in mdp.rows if option]
        # A value near zero may be the sum of large costs and prizes, so those set a floor to the scale.
        turnover = self.visits @ np.abs(mdp.table.rewards[mdp.plan.rows])
        self.scale = float(max(abs(self.start @ mdp.plan.values), turnover / 10))
        self.is_noisy = any(rule.is_noisy for _, rule in self.choices)

    @property
    def every_start_can_end(self) -> bool:
        return bool(self.mdp.can_end[self.start > 0].all())

    def is_matched_by(self, top: Level) -> bool:
        """Whether a solved hierarchy is as good: from every start, or on average if the world is noisy."""
        if self.visits.sum() > ENDLESS:  # then a value is set by how steps are counted, which differs
            return False
        values = [max(top.values(state, top.values_below(state)).values()).reward for state in self.model.starts]
        losses = self.mdp.plan.values[: len(values)] - values
        if self.is_noisy:
            return bool(self.start[: len(values)] @ losses <= TOLERANCE * self.scale)
        return bool(losses.max() <= ROUNDING * self.scale)
