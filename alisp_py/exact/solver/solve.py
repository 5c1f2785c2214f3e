"""`solve`: the best policy that a program allows, from the environment's model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError, suggest
from alisp_py.exact.solver.solved import Solved
from alisp_py.exact.solver.time_limit import for_the_goal, seeks_mean_return
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task, exclusive
from alisp_py.language.display import constants_text
from alisp_py.language.runtime import deep_stack
from alisp_py.mdp.arrays import Ints
from alisp_py.mdp.optimum import METHODS, VALUE_ITERATION
from alisp_py.mdp.policy_iteration import TIE, UnboundedError

OPTIMALITIES = ("hierarchical", "recursive")


@dataclass(frozen=True)
class Solution:
    """`mean_return` and `value` are what `policy` earns, within the episode limit and without. `states` counts the
    joint states.
    """

    mean_return: float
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
        tables = solved.entries.tables(solved.stored)
        pooled = None if self.abstracted else solved.pooled()
        fingerprint, discount = Fingerprint.of(menus.task, menus.scheme), solved.process.discount
        return Policy(fingerprint, menus.scheme, self.method, tables, pooled=pooled, discount=discount)

    def to_json(self) -> dict[str, Any]:
        names = "mean_return", "value", "states", "method", "optimality", "abstracted", "within_limit"
        return {name: getattr(self, name) for name in names} | {"constants": self.task.constants}

    def __str__(self) -> str:
        process = self.solved.process
        task, what = process.task, f"the {self.optimality} optimum"
        if self.abstracted or process.has_pseudo_rewards:
            what = f"{self.optimality}, with the {'annotations' if self.abstracted else 'pseudo-rewards'}"
        elif process.discount != task.discount:
            what = "of the best policy found for the time limit, if it had all the time that it needs"
        if task.discount < 1:
            what += f", at a discount of {task.discount:g}"
        if self.within_limit:
            what = "the policy may never end, so this is its return within the limit"
        limit = f" (within {task.episode_limit:,} steps)" if task.time_limited or self.within_limit else ""
        return (
            f"mean return  {self.mean_return:z.6f}{limit}\nvalue        {self.value:z.6f} ({what})\n"
            f"joint states {self.states:,}, solved by {self.method.replace('-', ' ')}{constants_text(task.constants)}"
        )


@deep_stack
def solve(
    task: Task, *, method: str = VALUE_ITERATION, optimality: str = OPTIMALITIES[0], abstracted: bool = False
) -> Solution:
    for name, given, known in (("method", method, METHODS), ("optimality", optimality, OPTIMALITIES)):
        if given not in known:
            raise ALispError(f"the {name} is {' or '.join(known)}, not {given}", hints=suggest(str(given), known))
    task.require_root()
    scheme = Scheme(annotated=abstracted, recursive=optimality == "recursive")
    declared = Solved.of(task, scheme, method=method)
    solved = for_the_goal(declared)
    policy = solved.policy if abstracted else _visible_policy(solved)
    process, is_optimum = declared.process, solved is declared and solved.is_exact and not scheme.recursive
    value, mean_return = solved.value if is_optimum else process.value(policy), process.mean_return(policy)
    if value is None and solved.is_exact and not seeks_mean_return(task):
        raise UnboundedError("under the recursively optimal policy the episode may never end")
    value, limit = (mean_return, task.episode_limit) if value is None else (value, None)
    return Solution(mean_return, value, process.mdp.size, method, optimality, abstracted, limit, solved)


def _visible_policy(solved: Solved) -> Ints:
    """A policy sees only what `defstate` declares. That must be enough to follow the solution."""
    process = solved.process
    states, met = process.task.states, np.unique(process.state).tolist()
    if not solved.is_exact or not states.declared or len(set(map(states.key, met))) == len(met):
        return solved.policy
    policy, value = solved.ranking.policy, process.value(solved.policy)
    earned = process.value(policy)
    if value is not None and (earned is None or abs(earned - value) > 1e-6 * solved.scale):
        totals = solved.parts.total
        wrong = np.argmax(totals[solved.optimum.policy] - totals[policy] + (policy != solved.optimum.policy) * TIE)
        state = int(process.state[wrong])
        alike = [each for each in met if states.text(each) == states.text(state)]
        observations = ", ".join(str(states.whole_observation(each)) for each in alike[:4])
        raise ALispError(
            f"`defstate` hides a difference that matters: the observations {observations} are all "
            f"{states.describe(state) or 'one state'}, but the best policy, worth {value:.6g}, tells them apart",
            states.declared[1],
            hints=["add a feature that tells them apart", "`solve --abstracted` gives a policy for the state as it is"],
        )
    return policy
