"""`solve`: the best policy that a program allows, from the environment's model."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.exact.solver.abstracted import solve_abstracted
from alisp_py.exact.solver.decomposing import Parts, decompose, stopping
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.exploring import explore, whole_menus
from alisp_py.exact.solver.mdp import Floats, Ints
from alisp_py.exact.solver.optimising import METHODS, TIE, Optimum, UnboundedError, optimise
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.ranking import nudged, or_else, pass_gates, rank, would_idle
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import Policy, Table
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.runtime import deep_stack

OPTIMALITIES = ("hierarchical", "recursive")
DOOM = -1e9  # what a table holds for minus infinity, in units of the largest value
NEVER_ENDS = "the episode may never end, whatever the program chooses, and the rewards go on for ever"


class Solved:
    """A process with its optimum. The rest is worked out when it is first needed."""

    def __init__(self, process: Process, method: str = METHODS[0]) -> None:
        self.process, self.method = process, method
        self.recursive = process.menus.scheme.recursive

    @cached_property
    def optimum(self) -> Optimum:
        process = self.process
        found = _optimise_recursively(process, self.method) if self.recursive else optimise(process.mdp, self.method)
        if process.starts[~process.mdp.offers(found.viable)].any():
            raise UnboundedError(NEVER_ENDS)
        return found

    @property
    def value(self) -> float:
        """The hierarchical optimum."""
        return float(self.process.starts @ self.optimum.values)

    @cached_property
    def scale(self) -> float:
        """The size of the values, by which rounding is judged."""
        return float(np.abs(self.optimum.values).max() or np.abs(self.optimum.q).max() or 1.0)

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.process)

    @cached_property
    def parts(self) -> Parts:
        optimum = self.optimum
        parts = decompose(self.process, stopping(optimum.policy, optimum.stops), None if self.recursive else optimum.q)
        return Parts(*(np.where(np.abs(part) < 1e-14 * self.scale, 0.0, part) for part in parts))

    @cached_property
    def stored(self) -> list[Floats]:
        """Entries that hold the exact values, or their means."""
        return nudged(self.entries, self._means(self.entries), self.optimum.policy)

    def pooled(self) -> dict[TableName, Table]:
        """The tables of the annotated rewards and completions, each entry the mean of its members."""
        if not any(site.annotations for each in self.process.task.linked.running() for site in each.sites):
            return {}
        entries = Entries(self.process, Scheme())
        tables = entries.tables(self._means(entries))
        return {name: table for name, table in tables.items() if name.machine is None and name.part != "external"}

    def _means(self, entries: Entries) -> list[Floats]:
        doom = np.where(self.optimum.viable, 0.0, DOOM * min(self.scale, 100.0))
        return entries.averaged(self.parts._replace(completion=self.parts.completion + doom))

    @cached_property
    def abstracted(self) -> list[Floats]:
        """Entries that back up from each other."""
        return nudged(self.entries, *solve_abstracted(self.entries, self.parts, self.optimum.policy, self.method))

    def greedy(self, values: list[Floats]) -> Ints:
        return rank(self.process, self.entries.read(values)).policy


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

    @cached_property
    @deep_stack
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
    task: Task, *, method: str = METHODS[0], optimality: str = OPTIMALITIES[0], abstracted: bool = False
) -> Solution:
    for name, given, known in (("method", method, METHODS), ("optimality", optimality, OPTIMALITIES)):
        if given not in known:
            raise ALispError(f"the {name} is {' or '.join(known)}, not {given}", hints=suggest(str(given), known))
    task.require_root()
    model = task.environment.require_model()
    scheme = Scheme(annotated=abstracted, recursive=optimality == "recursive")
    process = explore(whole_menus(task, scheme), model)
    solved, limited = Solved(process, method), False
    if abstracted:
        value, limited = process.value(solved.greedy(solved.abstracted))
    else:
        value, never_ends = process.value(solved.optimum.policy) if scheme.recursive else (solved.value, False)
        if never_ends:
            raise UnboundedError("under the recursively optimal policy the episode may never end")
        _require_visible_state(solved, value)
    return Solution(
        value, process.mdp.size, method, optimality, abstracted, task.episode_limit if limited else None, solved
    )


def _optimise_recursively(process: Process, method: str) -> Optimum:
    """Each subroutine does its best until it returns, given what its callees do. Values are those until then."""
    usable, idles = process.mdp.usable.copy(), np.zeros(process.mdp.size, bool)
    by_level = []
    for level in process.deepest_first():
        here, unbarred = process.at(level), pass_gates(process, level, idles).open
        usable[level.options] = or_else(here, unbarred & here.usable, here.usable)
        mdp = process.until_return(level, usable)
        found = optimise(mdp, method)
        usable[level.options] = mdp.marked(found.policy)[: len(unbarred)]
        values, best = found.values[: here.size], found.policy[: here.size]
        totals = np.where(np.abs(values) <= TIE * np.abs(values).max(), 0.0, values)
        totals = np.where(unbarred[best] & found.viable[best], totals, -np.inf)
        idles[level.nodes] = would_idle(here, process.is_exit[level.options] & unbarred, best, totals)
        # Options behind a closed gate, too, need their values.
        viable = here.usable & ~mdp.risks(~mdp.offers(found.viable))[: len(unbarred)]
        q, tied = found.q[: len(viable)], found.tied[: len(viable)]
        restful, stops = found.restful[: here.size], found.stops[: here.size]
        by_level.append((values, q, viable, tied, restful, best + level.options.start, stops))
    return Optimum(*map(np.concatenate, zip(*by_level[::-1], strict=True)))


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
