"""Decomposed, abstracted policy and value iteration: equations 4 to 7 and Theorem 4 of the ALisp paper.

An entry is the mean of its members. Safe annotations leave the exact solution a fixed point. Unsafe ones may have
several, or none, and so may pseudo-rewards. So the iteration starts from the exact solution, and stops when its policy
holds, comes round again or has had its time.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.greedy import rank
from alisp_py.exact.solver.lifted import Lifted
from alisp_py.exact.solver.pseudo_rewards import pseudo_rewards
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, FINAL_PSEUDO, PSEUDO, REWARD
from alisp_py.mdp.arrays import Floats, Ints, ratio, without_rows
from alisp_py.mdp.decision_process import NEARLY_ONE
from alisp_py.mdp.graph import make_proper
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.optimum import VALUE_ITERATION

MAX_ROUNDS = 60  # pooled entries may make the policy wander for ever
SWEEPS = 50  # of value iteration, between two choices of the policy
NEAR = 1e-8  # options whose values differ by less, relatively, are tied


def solve_abstracted(
    entries: Entries, lifted: Lifted, exact: Parts, policy: Ints, method: str
) -> tuple[list[Floats], Ints]:
    """The values of the entries, and their greedy policy."""
    process, mdp, equations = entries.process, entries.process.mdp, _Equations(entries, lifted, exact)
    bias, seen = NEAR * np.abs((exact.total + exact.steering)[policy]).max(), set()
    # With nothing pooled, news of a pseudo-reward may have to travel through every node in turn.
    for round_ in range(MAX_ROUNDS + (0 if entries.pools_values else mdp.size)):
        sweeping = method == VALUE_ITERATION and 0 < round_ < MAX_ROUNDS // 2 and hash(policy.tobytes()) not in seen
        seen.add(hash(policy.tobytes()))
        equations.evaluate(policy, sweeping)
        ranking = rank(process, entries.read(equations.values), bias * mdp.marked(policy))
        tied = ranking.eligible & (ranking.ranks >= ranking.ranks[ranking.policy][mdp.owner] - bias)
        before, policy = policy, make_proper(mdp, mdp.earliest(tied), tied)
        if not sweeping and (np.array_equal(before, policy) or hash(policy.tobytes()) in seen):
            break
    return equations.values, policy


class _Equations:
    """Under a policy each part is a linear system, in its entries and in its value at each lifted vertex."""

    def __init__(self, entries: Entries, lifted: Lifted, exact: Parts) -> None:
        self.process, self.pools, self.lifted = entries.process, entries.stored, lifted
        self.values = entries.averaged(exact)  # the rewards are final already: equation 4
        self.at_vertices = [np.zeros(len(lifted.node)) for _ in self.values]
        self.factor = exact.factor
        by_layer = (pseudo_rewards(self.process, layer) for layer in self.process.layers)
        self.paid, self.final = map(np.concatenate, zip(*by_layer, strict=True))

    def evaluate(self, policy: Ints, sweeping: bool) -> None:
        """Solves for the policy's values, or with `sweeping` only moves toward them."""
        self.rows, self.sweeping = self.lifted.rows(policy), sweeping
        self.true_factor = np.ones(len(self.factor))
        if self.process.menus.scheme.factored:
            self._discounts()
        self._externals(self._insides())
        if self.process.has_pseudo_rewards:
            self._pseudo_rewards()

    def _discounts(self) -> None:
        """G(ω, a) = E[γ^N G(ω', a')], where a return has 1. A call's factor is G at its callee's opening."""
        process, lifted = self.process, self.lifted
        self.true_factor = np.where(process.is_call, self._through_calls(lifted.returns.astype(float)), 1.0)
        for _ in process.layers:  # each pass gets one more layer right, from the deepest up
            discounts = self._solve(DISCOUNT, process.is_exit.astype(float))
            before, self.factor = self.factor, np.where(process.is_call, discounts[lifted.target], 1.0)
            if np.allclose(before, self.factor, rtol=1e-12, atol=0):
                break

    def _insides(self) -> Floats:
        """Q_r of a call is Q_r + Q_c at its callee's opening (equation 5); Q_c = E[γ^N (Q_r + Q_c)(ω', a')] (6)."""
        return self._solve(COMPLETION, self.pools[REWARD].read(self.values[REWARD]), self.lifted.calling)

    def _externals(self, insides: Floats) -> None:
        """Q_e = E[γ^N Q_e(ω', a')], where an exit that is not dropped has the caller's whole Q (equation 7)."""
        returning = without_rows(self.lifted.onward, ~self.process.is_exit | self.process.drops)
        self._solve(EXTERNAL, returning @ insides, returning)

    def _pseudo_rewards(self) -> None:
        """P(ω, a) = E[X + γ^N P(ω', a')], where a return has 0."""
        finals, earned = self.pools[FINAL_PSEUDO], self.paid + self.final
        if finals.size:
            self.values[FINAL_PSEUDO], earned = finals.averaging @ self._through_calls(self.final), self.paid
        self._solve(PSEUDO, finals.read(self.values[FINAL_PSEUDO]), earned=earned)

    def _through_calls(self, earned: Floats) -> Floats:
        """For each call, what the rows earn until it returns."""
        passing = np.where(self.lifted.is_own, 0.0, earned)[self.rows]
        return self.lifted.onward @ LinearSystem(self.lifted.passing[self.rows]).solve(passing)

    def _solve(
        self, part: int, constants: Floats, links: sparse.csr_array | None = None, earned: Floats | None = None
    ) -> Floats:
        """Updates a part's entries, and gives its value at each vertex.

        An option is worth its constant, the vertices that it `links` to, and its entry times its factor. An entry is
        the mean of what its members earn and lead to, as of the return for a call.
        """
        lifted, pool, rows = self.lifted, self.pools[part], self.rows
        earned = np.zeros(len(lifted.option)) if earned is None else earned
        taken = lifted.spread[rows]
        averaging = sparse.diags_array(ratio(np.ones(pool.size), pool.averaging @ self.true_factor)) @ pool.averaging
        between = lifted.passing[rows] if links is None else lifted.passing[rows] + taken @ links
        reading = taken @ sparse.diags_array(self.factor) @ pool.reading
        matrix = sparse.block_array([[between, reading], [averaging @ lifted.onward, None]], format="csr")
        at_rows = taken @ constants + np.where(lifted.is_own, 0.0, earned)[rows]
        terms = np.concatenate([at_rows, averaging @ earned[lifted.own_row]])

        unknowns = np.concatenate([self.at_vertices[part], self.values[part]])
        if self.sweeping:
            for _ in range(SWEEPS):
                unknowns = terms + matrix @ unknowns
        else:
            system = LinearSystem(NEARLY_ONE * matrix)
            for _ in range(2):  # the second pass takes out what that discount left
                unknowns = unknowns + system.solve(terms + matrix @ unknowns - unknowns)
        self.at_vertices[part], self.values[part] = np.split(unknowns, [len(rows)])
        return self.at_vertices[part]
