"""The abstracted Bellman equations (4 to 7 in the ALisp paper), in which an entry is the mean of its members.

Safe annotations leave the exact solution a fixed point. Unsafe ones may have several, or none. So the
iteration starts from the exact solution, and stops when its policy holds, comes round again or has had its time.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from alisp_py.exact.solver.caller_chains import lift
from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.greedy import rank
from alisp_py.mdp.arrays import Floats, Ints, selection, without_rows
from alisp_py.mdp.decision_process import NEARLY_ONE
from alisp_py.mdp.graph import make_proper
from alisp_py.mdp.markov_chain import factored
from alisp_py.mdp.optimum import VALUE_ITERATION

MAX_ROUNDS = 60
SWEEPS = 50  # of value iteration, between two choices of the policy
NEAR = 1e-8  # options whose values differ by less, relatively, are tied


def solve_abstracted(entries: Entries, exact: Parts, policy: Ints, method: str) -> tuple[list[Floats], Ints]:
    """The values of the entries, and their greedy policy."""
    process, mdp, equations = entries.process, entries.process.mdp, _Equations(entries, exact)
    bias = NEAR * np.abs(exact.total[policy]).max()
    unknowns, seen = equations.start(), set()
    for round_ in range(MAX_ROUNDS):
        matrix, constants = equations.under(policy)
        sweeping = method == VALUE_ITERATION and 0 < round_ < MAX_ROUNDS // 2 and hash(policy.tobytes()) not in seen
        seen.add(hash(policy.tobytes()))
        if sweeping:
            for _ in range(SWEEPS):
                unknowns = constants + matrix @ unknowns
        else:
            solver = factored(NEARLY_ONE * matrix)
            for _ in range(2):  # the second pass takes out what the damping left
                unknowns = unknowns + solver.solve(constants + matrix @ unknowns - unknowns)
        values = equations.values(unknowns)
        ranking = rank(process, entries.read(values), bias * mdp.marked(policy))
        tied = ranking.eligible & (ranking.totals >= ranking.totals[ranking.policy][mdp.owner] - bias)
        before, policy = policy, make_proper(mdp, mdp.earliest(tied), tied)
        if not sweeping and (np.array_equal(before, policy) or hash(policy.tobytes()) in seen):
            break
    return values, policy


class _Equations:
    """Under a policy, unknowns = constants + matrix @ unknowns. The unknowns come in four blocks:

    1. The inside at each vertex: a reward entry, or the callee's inside, plus a completion entry.
    2. The completion entries: the mean over their members of the inside that follows.
    3. The external value at each vertex: an entry, or for an exit both values of the caller's next vertex.
    4. The external entries: the mean over their members of the external value that follows.

    A vertex that is a caller's copy of a deeper node only passes on what follows it.
    """

    def __init__(self, entries: Entries, exact: Parts) -> None:
        self.entries, self.exact, self.process = entries, exact, entries.process
        self.lifted = lifted = lift(self.process)
        process, (reward, completion, external) = self.process, entries.stored
        self.rewards = reward.averaging @ exact.reward
        rows, vertices, is_own = len(lifted.option), len(lifted.node), lifted.is_own

        spread = selection(lifted.own_row, np.arange(len(lifted.own_row)), (rows, len(lifted.own_row)))
        calls = np.flatnonzero(process.is_call)
        openings = selection(lifted.own_row[calls], lifted.own_vertex[process.target[calls]], (rows, vertices))
        passing = without_rows(lifted.transitions, is_own)
        returning = without_rows(lifted.transitions, ~(is_own & (process.is_exit & ~process.drops)[lifted.option]))
        self.by_row = sparse.block_array(  # blocks 1 and 3, for every row that a policy could take
            [
                [passing + openings, spread @ completion.reading, None, None],
                [returning, None, passing + returning, spread @ external.reading],
            ],
            format="csr",
        )
        self.row_rewards = spread @ reward.read(self.rewards)
        targets = lifted.transitions[lifted.own_row]
        self.cuts = np.cumsum([0, vertices, completion.size, vertices, external.size])
        self.completions = self._shifted(completion.averaging @ targets, 0)
        self.externals = self._shifted(external.averaging @ targets, self.cuts[2])

    def start(self) -> Floats:
        _, completions, externals = self.entries.averaged(self.exact)
        vertices = np.zeros(len(self.lifted.node))
        return np.concatenate([vertices, completions, vertices, externals])

    def under(self, policy: Ints) -> tuple[sparse.csr_array, Floats]:
        rows = self.lifted.rows(self.process, policy)
        blocks = [self.by_row[rows], self.completions, self.by_row[rows + len(self.lifted.option)], self.externals]
        constants = np.zeros(self.cuts[-1])
        constants[: len(rows)] = self.row_rewards[rows]
        return sparse.vstack(blocks, format="csr"), constants

    def values(self, unknowns: Floats) -> list[Floats]:
        return [self.rewards, unknowns[self.cuts[1] : self.cuts[2]], unknowns[self.cuts[3] :]]

    def _shifted(self, matrix: sparse.csr_array, by: int) -> sparse.csr_array:
        return sparse.csr_array((matrix.data, matrix.indices + by, matrix.indptr), (matrix.shape[0], self.cuts[-1]))
