"""The values of the options of a choice, as the greedy rule sees them."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

import numpy as np

from alisp_py.exact.explain.explanation import OptionValue
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.greedy import LAST_RESORT, Greedy
from alisp_py.joint.menus import Exit, Step
from alisp_py.joint.schemes import COMPLETION, FINAL_PSEUDO, PSEUDO, REWARD, STORED
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.language.machine import Choosing
from alisp_py.mdp.arrays import selection, spans
from alisp_py.mdp.policy_iteration import TIE


def option_values(greedy: Greedy, stepper: Stepper, position: Position) -> list[OptionValue]:
    """An option that cannot be taken, that training never tried, or whose value has no lower bound has no numbers."""
    assert isinstance(position.stop, Choosing)
    worths, allowed = greedy.choice(position.stack, position.stop, position.state), stepper.allowed(position)
    best = max(allowed, key=lambda index: worths[index].rank, default=None)
    values, is_decomposed = [], greedy.menus.scheme.decomposed
    for index, (form, worth) in enumerate(zip(position.options, worths, strict=True)):
        parts = (worth.reward, worth.completion, worth.external) if is_decomposed else (worth.q, 0.0, 0.0)
        if index not in allowed or not isfinite(worth.q) or (worth.rank < -LAST_RESORT / 2 and not worth.q):
            values.append(OptionValue(form, best=index == best))
        else:
            values.append(OptionValue(form, worth.q, *parts, index == best))
    return values


class ExactValues:
    """Gives `Greedy` a solution's values, where it would otherwise read a policy's tables."""

    def __init__(self, solved: Solved) -> None:
        self.process = process = solved.process
        self.stored = np.array((solved.parts if solved.is_exact else solved.ranking.parts).all_stored())
        self.stored[REWARD, process.is_call] = 0.0  # the rule takes it from the callee
        self.stored[COMPLETION, ~solved.optimum.viable] = -np.inf
        # Among equals the policy's option comes first, as it makes progress. A pseudo-reward shows in no value.
        self.chosen = process.mdp.marked(solved.policy)
        self.stored[[PSEUDO, FINAL_PSEUDO]] += TIE * solved.scale * np.where(self.chosen, 1, -1)
        self.nodes = selection(process.state, np.arange(process.mdp.size), (process.state.max() + 1, process.mdp.size))
        self._state = -1
        self._options: dict[Step | Exit, int] = {}  # in that state

    def __call__(self, step: Step, state: int) -> tuple[Sequence[float], bool]:
        if state != self._state:
            nodes = self.nodes.indices[self.nodes.indptr[state] : self.nodes.indptr[state + 1]]
            options = spans(self.process.mdp.first, nodes)
            chosen_last = options[np.argsort(self.chosen[options])].tolist()  # a step may be on several menus
            self._state, self._options = state, {self.process.offer(option): option for option in chosen_last}
        if step not in self._options:  # it is illegal
            return [0.0] * len(STORED), False
        return self.stored[:, self._options[step]].tolist(), True
