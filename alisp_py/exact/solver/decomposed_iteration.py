"""Decomposed value iteration and policy iteration, on the three parts as tables hold them.

An entry is the mean of its members. If each joint state has entries of its own, these are the iterations of Theorem 2
in the ALisp paper, on equations 1 to 3. With annotations they are those of Theorem 4, on equations 4 to 7.

Safe annotations leave the exact solution a fixed point. Unsafe ones may have several, or none, and so may
pseudo-rewards. So an iteration stops when its policy repeats, or after a fixed number of rounds. `solve` starts
it from the true optimum, which a quicker undecomposed iteration has found, so with safe annotations it ends at once.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from alisp_py.exact.solver.decomposition import Decomposition, Parts
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.greedy import rank
from alisp_py.exact.solver.lifted import Lifted
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, FINAL_PSEUDO, PSEUDO, REWARD
from alisp_py.mdp.arrays import Floats, Ints, ratio, without_rows
from alisp_py.mdp.decision_process import NEARLY_ONE
from alisp_py.mdp.graph import make_proper
from alisp_py.mdp.linear_system import LinearSystem

MAX_ROUNDS = 30  # with pooled entries, the policy may never settle
SWEEPS = 50  # of value iteration, between two choices of the policy
NEAR = 1e-8  # options whose values differ by less, relatively, are tied


def decomposed_policy_iteration(equations: Equations, policy: Ints) -> Ints:
    """Theorems 2 and 4. Solves the `equations`, which keep the values, then makes the policy greedy, and repeats."""
    # With nothing pooled it converges, but may need a round for each node.
    rounds = MAX_ROUNDS + (0 if equations.entries.pools_values else len(policy))
    return _improve(equations, policy, rounds, sweeping=False)


def decomposed_value_iteration(equations: Equations, policy: Ints) -> Ints:
    """Theorems 2 and 4. Backs the equations up under the greedy policy. Policy iteration then makes them exact."""
    greedy = _improve(equations, policy, 1, sweeping=False)  # for values to start from
    if np.array_equal(greedy, policy):
        return policy
    return decomposed_policy_iteration(equations, _improve(equations, greedy, MAX_ROUNDS, sweeping=True))


def _improve(equations: Equations, policy: Ints, rounds: int, *, sweeping: bool) -> Ints:
    seen: set[int] = set()
    while len(seen) < rounds and (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        equations.evaluate(policy, sweeping)
        policy = equations.greedy(policy)
    return policy


class Equations:
    """Under a policy each part is a linear system, in its entries and in its value at each lifted vertex.

    `values` has those of the entries, which start as the means of some parts.
    """

    def __init__(self, entries: Entries, lifted: Lifted, decomposition: Decomposition, start: Parts) -> None:
        self.entries, self.lifted, self.decomposition = entries, lifted, decomposition
        self.process, self.pools = entries.process, entries.stored
        self.values, self.factor = entries.averaged(start), start.factor
        self.at_vertices = [np.zeros(len(lifted.node)) for _ in self.values]

    def evaluate(self, policy: Ints, sweeping: bool) -> None:
        """Solves for the policy's values, or with `sweeping` only moves toward them."""
        self.rows, self.sweeping = self.lifted.rows(policy), sweeping
        self.true_factor = np.ones(len(self.factor))
        if self.process.menus.scheme.factored:
            self._discounts()
        self._externals(self._insides(self._rewards()))
        if self.process.has_pseudo_rewards:
            self._pseudo_rewards()

    def greedy(self, policy: Ints) -> Ints:
        """The a' = argmax Q of the equations. Among near ties it takes the first option that makes progress."""
        mdp, stored = self.process.mdp, self.entries.read(self.values)
        near = NEAR * np.abs((stored[REWARD] + stored[COMPLETION] + stored[EXTERNAL] + stored[PSEUDO])[policy]).max()
        ranking = rank(self.process, stored, near * mdp.marked(policy))
        tied = ranking.eligible & (ranking.ranks >= ranking.ranks[ranking.policy][mdp.owner] - near)
        return make_proper(mdp, mdp.earliest(tied), tied)

    def _rewards(self) -> Floats:
        """Equation 4. An action's Q_r is its expected reward, whatever the policy."""
        self.values[REWARD] = self.pools[REWARD].averaging @ self.process.mdp.rewards
        return self.pools[REWARD].read(self.values[REWARD])

    def _insides(self, rewards: Floats) -> Floats:
        """Equations 5 and 6. A call's Q_r is Q_r + Q_c at its callee's opening; Q_c = E[γ^N (Q_r + Q_c)(ω', a')]."""
        return self._solve(COMPLETION, rewards, self.lifted.calling)

    def _externals(self, insides: Floats) -> None:
        """Equation 7. Q_e = E[γ^N Q_e(ω', a')], where an exit that is not dropped has the caller's whole Q."""
        returning = without_rows(self.lifted.onward, ~self.process.is_kept_exit)
        self._solve(EXTERNAL, returning @ insides, returning)

    def _discounts(self) -> None:
        """G(ω, a) = E[γ^N G(ω', a')], where a return has 1. A call's factor is G at its callee's opening."""
        process, lifted = self.process, self.lifted
        self.true_factor = np.where(process.is_call, self._through_calls(lifted.returns.astype(float)), 1.0)
        for _ in process.layers:  # each pass gets one more layer right, from the deepest up
            discounts = self._solve(DISCOUNT, process.is_exit.astype(float))
            before, self.factor = self.factor, np.where(process.is_call, discounts[lifted.target], 1.0)
            if np.allclose(before, self.factor, rtol=1e-12, atol=0):
                break

    def _pseudo_rewards(self) -> None:
        """P(ω, a) = E[X + γ^N P(ω', a')], where a return has 0."""
        paid, final = (each[self.lifted.seen_from, self.lifted.option] for each in self.decomposition.pseudo_rewards)
        finals, earned = self.pools[FINAL_PSEUDO], paid + final
        if finals.size:
            self.values[FINAL_PSEUDO], earned = finals.averaging @ self._through_calls(final), paid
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
