"""A process with its optimum, and all that follows from that: the three parts, and what the tables would hold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.environments.model import Model
from alisp_py.exact.solver.decomposed_iteration import (
    Equations,
    decomposed_policy_iteration,
    decomposed_value_iteration,
)
from alisp_py.exact.solver.decomposition import Decomposition, Parts
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.enumeration import Enumerator
from alisp_py.exact.solver.greedy import Ranking, break_ties, rank
from alisp_py.exact.solver.lifted import Lifted
from alisp_py.exact.solver.limits import require_finite, whole_menus
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.recursive import optimise_recursively
from alisp_py.exact.solver.teams import TeamEnumerator
from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.mdp.arrays import Floats, Ints
from alisp_py.mdp.optimum import VALUE_ITERATION, Optimum
from alisp_py.mdp.policy_iteration import UnboundedError

MINUS_INFINITY = -1e9  # as a table holds it, in units of the largest value
NEVER_ENDS = "the episode may never end, whatever the program chooses, and the rewards go on for ever"


class Solved:
    """Each member is worked out when it is first needed. If a policy is `preferred`, the tables make it greedy."""

    def __init__(self, process: Process, method: str = VALUE_ITERATION, preferred: Ints | None = None) -> None:
        self.process, self.method, self.preferred = process, method, preferred
        self.recursive, self.decomposition = process.menus.scheme.recursive, Decomposition(process)

    @classmethod
    def of(cls, task: Task, scheme: Scheme, model: Model | None = None, method: str = VALUE_ITERATION) -> Solved:
        """A model that is given must be known to be of a fair size. Otherwise it is the environment's own."""
        require_finite(task)
        menus = whole_menus(task, scheme.under(task.discount))
        enumerator = (TeamEnumerator if task.threaded else Enumerator)(menus, model or task.environment.require_model())
        if not model:
            enumerator.refuse_early()
        return cls(enumerator.run(), method)

    def discounted(self, discount: float) -> Solved:
        if discount == self.process.discount:
            return self
        return Solved(replace(self.process, discount=discount), self.method)

    @cached_property
    def hierarchical(self) -> Optimum:
        return self._bounded(self.process.optimise(self.method))

    @cached_property
    def optimum(self) -> Optimum:
        """By the real rewards, whatever the pseudo-rewards are."""
        return self._bounded(optimise_recursively(self.process, self.method)) if self.recursive else self.hierarchical

    @cached_property
    def is_bounded(self) -> bool:
        try:
            return bool(self.hierarchical)
        except UnboundedError:
            return False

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
        parts = self.decomposition.of(self.optimum.ending_policy, None if self.recursive else self.optimum.values)
        for part in (parts.reward, parts.completion, parts.external):
            part[np.abs(part) < 1e-14 * self.scale * parts.factor] = 0.0
        return parts

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.process)

    @cached_property
    def lifted(self) -> Lifted:
        return Lifted(self.process)

    @property
    def is_exact(self) -> bool:
        """Whether the tables can simply hold the optimum's own values."""
        return not (self.process.menus.scheme.annotated or self.process.has_pseudo_rewards)

    @cached_property
    def stored(self) -> list[Floats]:
        """For each part, the values of its entries: exact ones, or else those that back up from each other."""
        entries = self.entries
        if self.preferred is not None:
            return break_ties(entries, entries.averaged(self._table_parts()), self.preferred, np.inf)
        if self.is_exact:
            return break_ties(entries, entries.averaged(self._table_parts()), self.optimum.policy)
        equations = Equations(entries, self.lifted, self.decomposition, self.parts)
        iterate = decomposed_value_iteration if self.method == VALUE_ITERATION else decomposed_policy_iteration
        policy = iterate(equations, self.optimum.policy)
        return break_ties(entries, equations.values, policy)

    @cached_property
    def ranking(self) -> Ranking:
        """What the runtime makes of the stored values."""
        return rank(self.process, self.entries.read(self.stored))

    @property
    def policy(self) -> Ints:
        return self.optimum.policy if self.is_exact and self.preferred is None else self.ranking.policy

    def pooled(self) -> dict[TableName, Table]:
        """The annotated tables that do not look beyond their subroutine, each entry the mean of its members."""
        if not any(site.annotations for each in self.process.task.linked.running() for site in each.sites):
            return {}
        entries = Entries(self.process, Scheme().under(self.process.task.discount))
        tables = entries.tables(entries.averaged(self._table_parts() if self.is_exact else self.ranking.parts))
        return {name: table for name, table in tables.items() if name.machine is None and name.part != "external"}

    def _table_parts(self) -> Parts:
        penalty = np.where(self.optimum.viable, 0.0, MINUS_INFINITY * min(self.scale, 100.0))
        return self.parts._replace(completion=self.parts.completion + penalty)

    def _bounded(self, optimum: Optimum) -> Optimum:
        if self.process.starts[~self.process.mdp.offers(optimum.viable)].any():
            raise UnboundedError(NEVER_ENDS)
        return optimum
