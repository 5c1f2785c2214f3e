"""`solve`: the best policy that a program allows, from the environment's model."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task, exclusive
from alisp_py.language.runtime import deep_stack
from alisp_py.mdp.optimum import METHODS, VALUE_ITERATION
from alisp_py.mdp.policy_iteration import TIE, UnboundedError

OPTIMALITIES = ("hierarchical", "recursive")


@dataclass(frozen=True)
class Solution:
    """`value` is what `policy` earns. `states` counts the joint states."""

    value: float
    states: int
    method: str
    optimality: str
    abstracted: bool
    within_limit: int | None  # the episode limit, if the policy may never end and its value is otherwise unbounded
    solved: Solved = field(repr=False, compare=False)

    @property
    def task(self) -> Task:
        return self.solved.process.task

    @cached_property
    @exclusive
    def policy(self) -> Policy:
        solved, menus = self.solved, self.solved.process.menus
        tables = solved.entries.tables(solved.abstracted if self.abstracted else solved.stored)
        pooled = None if self.abstracted else solved.pooled()
        return Policy(Fingerprint.of(menus.task, menus.scheme), menus.scheme, self.method, tables, pooled=pooled)

    def to_json(self) -> dict[str, Any]:
        names = "value", "states", "method", "optimality", "abstracted", "within_limit"
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        what = f"the {self.optimality} optimum"
        if self.abstracted:
            what = f"{self.optimality}, with the annotations"
        if self.within_limit:
            what += f"; the policy may never end, so this is its return within {self.within_limit:,} steps"
        return f"value {self.value:.6f} ({what})\n{self.states:,} joint states, by {self.method.replace('-', ' ')}"


@deep_stack
def solve(
    task: Task, *, method: str = VALUE_ITERATION, optimality: str = OPTIMALITIES[0], abstracted: bool = False
) -> Solution:
    for name, given, known in (("method", method, METHODS), ("optimality", optimality, OPTIMALITIES)):
        if given not in known:
            raise ALispError(f"the {name} is {' or '.join(known)}, not {given}", hints=suggest(str(given), known))
    task.require_root()
    scheme = Scheme(annotated=abstracted, recursive=optimality == "recursive")
    solved = Solved.of(task, scheme, method=method)
    process, limited = solved.process, False
    if abstracted:
        value, limited = process.value(solved.greedy(solved.abstracted))
    else:
        value, never_ends = process.value(solved.optimum.policy) if scheme.recursive else (solved.value, False)
        if never_ends:
            raise UnboundedError("under the recursively optimal policy the episode may never end")
        _require_visible_state(solved, value)
    limit = task.episode_limit if limited else None
    return Solution(value, process.mdp.size, method, optimality, abstracted, limit, solved)


def _require_visible_state(solved: Solved, value: float) -> None:
    """A policy sees only what `defstate` declares. That must be enough to follow the solution."""
    process = solved.process
    states, met = process.task.states, np.unique(process.state).tolist()
    if not states.declared or len({states.values(state) for state in met}) == len(met):
        return
    policy = solved.greedy(solved.stored)
    earned, limited = process.value(policy)
    if limited or abs(earned - value) > 1e-6 * solved.scale:
        totals = solved.parts.total
        wrong = np.argmax(totals[solved.optimum.policy] - totals[policy] + (policy != solved.optimum.policy) * TIE)
        state = int(process.state[wrong])
        alike = [each for each in met if states.values(each) == states.values(state)]
        observations = ", ".join(str(states.observations[each]) for each in alike[:4])
        raise ALispError(
            f"`defstate` hides a difference that matters: the observations {observations} are all "
            f"{states.describe(state) or 'one state'}, but the best policy, worth {value:.6g}, tells them apart",
            states.declared[1],
            hints=["add a feature that tells them apart", "`solve --abstracted` gives a policy for the state as it is"],
        )
