"""A process with its optimum, and all that follows from that: the three parts, and what the tables would hold."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from alisp_py.environments.model import Model
from alisp_py.exact.solver.abstracted import solve_abstracted
from alisp_py.exact.solver.decomposition import Parts, decompose
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.enumeration import explore
from alisp_py.exact.solver.greedy import nudged, rank
from alisp_py.exact.solver.limits import whole_menus
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.recursive import optimise_recursively
from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.mdp.arrays import Floats, Ints
from alisp_py.mdp.optimum import VALUE_ITERATION, Optimum, optimise
from alisp_py.mdp.policy_iteration import UnboundedError

DOOM = -1e9  # what a table holds for minus infinity, in units of the largest value
NEVER_ENDS = "the episode may never end, whatever the program chooses, and the rewards go on for ever"


class Solved:
    """Each member is worked out when it is first needed."""

    def __init__(self, process: Process, method: str = VALUE_ITERATION) -> None:
        self.process, self.method = process, method
        self.recursive = process.menus.scheme.recursive

    @classmethod
    def of(cls, task: Task, scheme: Scheme, model: Model | None = None, method: str = VALUE_ITERATION) -> Solved:
        """The model is the environment's own, unless one is given."""
        return cls(explore(whole_menus(task, scheme), model or task.environment.require_model()), method)

    @cached_property
    def optimum(self) -> Optimum:
        process = self.process
        found = optimise_recursively(process, self.method) if self.recursive else optimise(process.mdp, self.method)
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
    def parts(self) -> Parts:
        parts = decompose(self.process, self.optimum.ending_policy, None if self.recursive else self.optimum.q)
        return Parts(*(np.where(np.abs(part) < 1e-14 * self.scale, 0.0, part) for part in parts))

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.process)

    @cached_property
    def stored(self) -> list[Floats]:
        """For each part, entries that hold the exact values, or their means."""
        return nudged(self.entries, self._means(self.entries), self.optimum.policy)

    @cached_property
    def abstracted(self) -> list[Floats]:
        """For each part, entries that back up from each other."""
        return nudged(self.entries, *solve_abstracted(self.entries, self.parts, self.optimum.policy, self.method))

    def greedy(self, values: list[Floats]) -> Ints:
        """The policy that the runtime follows when the entries hold these values."""
        return rank(self.process, self.entries.read(values)).policy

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
