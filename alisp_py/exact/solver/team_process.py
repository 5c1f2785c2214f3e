"""The joint process of a team, and each thread's own view of it.

As a whole, a team is one decision process: each turn leads in no time to the next, and the last takes a step of the
environment. That gives the optimum. A thread's three parts are cut at its own calls and returns, so for them its
action leads straight to its own next turn, with the others acting optimally in between. That process has the same
nodes, options and Q, and it is the one of a single stack.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from alisp_py.cached import cached_property
from alisp_py.exact.solver.process import Process
from alisp_py.joint.menus import Step
from alisp_py.language.ir import Finish, Spawn
from alisp_py.language.machine import Acting
from alisp_py.language.runtime import View
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection, without_rows
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.optimum import Optimum, optimise

NEGLIGIBLE = 1e-15  # a chance that is only rounding
DENSE_CELLS = 4_000_000  # that are solved for at once


@dataclass(eq=False)
class TeamProcess(Process):
    """Threads are numbered within each node, in the order of `Team.ordered`."""

    steps: Bools  # the options that complete the joint action
    running: Ints  # each node's thread
    renumbered: Ints  # options by threads: each thread's number after the option, or NONE

    @property
    def takes_time(self) -> Bools:
        return self.steps

    @property
    def may_end(self) -> Bools:
        return self.is_action

    @cached_property
    def onward(self) -> Ints:
        transitions = self.undiscounted.transitions
        return np.append(transitions.indices, NONE)[transitions.indptr[:-1]]

    def optimise(self, method: str) -> Optimum:
        return self._optimum

    @cached_property
    def mdp(self) -> Mdp:
        """To a thread, its end is an ending whose reward is the value of all that follows."""
        whole, finishes, spawns = self.discounted, self.at_sites(Finish), self.at_sites(Spawn)
        own = self.is_action & ~finishes
        rewards = np.where(finishes, self._optimum.q, whole.rewards)
        transitions = without_rows(whole.transitions, self.is_action)
        others = _OtherTurns(self, self._optimum.ending_policy)
        for options, follow in ((own & ~spawns, others.within_a_step), (spawns, others.however_long)):
            if len(chosen := np.flatnonzero(options)):
                earned, arrivals = follow(others.after(chosen))
                rewards[chosen] += earned
                transitions += selection(chosen, np.arange(len(chosen)), (len(rewards), len(chosen))) @ arrivals
        ends = np.where(self.is_action, transitions.sum(axis=1) < 1 - 1e-12, whole.ends)
        return replace(whole, transitions=transitions.tocsr(), rewards=rewards, ends=ends)

    def outcomes(self, option: int) -> list[tuple[float, int, bool]]:
        """The thread's view after the step to which its option belongs, once the later threads have acted too."""
        states, last = self.task.states, option
        while not self.steps[last]:
            last = self._optimum.policy[self.onward[last]]
        view, stop = states.observation(self.state_of(option)), self.step(last).stop
        assert isinstance(stop, Acting)
        team = states.observation(self.state_of(last)).team.copy()
        team.take((), stop)
        return [
            (chance, states.snapshot(View(observation, view.effectors, view.alone, team)), ends)
            for chance, observation, _, ends in self.model.outcomes(team.observation, team.action)
        ]

    @cached_property
    def _optimum(self) -> Optimum:
        return optimise(self.discounted)

    def at_sites(self, kind: type) -> Bools:
        return self.where(lambda each: isinstance(each, Step) and type(each.site) is kind)


class _OtherTurns:
    """The Markov chain of a policy on pairs of a node and a waiting thread. It stops where that thread has its turn."""

    def __init__(self, process: TeamProcess, policy: Ints) -> None:
        self.process, self.width, size = process, process.renumbered.shape[1], process.discounted.size
        nodes, threads = np.divmod(np.arange(size * self.width), self.width)
        has_turn = threads == process.running[nodes]
        passes = ~has_turn & (policy[nodes] != NONE) & (process.renumbered[policy[nodes], threads] != NONE)
        self.transitions = without_rows(self._paired(policy[nodes], threads), ~passes)
        self.rewards = np.where(passes, process.discounted.rewards[policy[nodes]], 0.0)
        self.arrivals = selection(np.flatnonzero(has_turn), nodes[has_turn], (len(nodes), size))

    def after(self, options: Ints) -> sparse.csr_array:
        """The pairs that options lead to, for the threads that take them."""
        return self._paired(options, self.process.running[self.process.discounted.owner[options]])

    def within_a_step(self, starts: sparse.csr_array) -> tuple[Floats, sparse.csr_array]:
        """The rewards until the thread's next turn, and the discounted chance of each node where that is."""
        visits = starts
        while starts.nnz:
            starts = starts @ self.transitions
            visits = visits + starts
        return visits @ self.rewards, visits @ self.arrivals

    def however_long(self, starts: sparse.csr_array) -> tuple[Floats, sparse.csr_array]:
        """The same for a thread that may wait for many steps, or for ever."""
        system, rows, found = LinearSystem(self.transitions), max(DENSE_CELLS // starts.shape[1], 1), []
        for first in range(0, starts.shape[0], rows):
            chances = system.solve(starts[first : first + rows].T.toarray(), trans="T").T @ self.arrivals
            found.append(sparse.csr_array(np.where(chances > NEGLIGIBLE, chances, 0.0)))
        return starts @ system.solve(self.rewards), sparse.vstack(found, format="csr")

    def _paired(self, options: Ints, threads: Ints) -> sparse.csr_array:
        rows = self.process.discounted.transitions[options]
        later = np.repeat(np.maximum(self.process.renumbered[options, threads], 0), np.diff(rows.indptr))
        shape = len(options), rows.shape[1] * self.width
        return sparse.csr_array((rows.data, rows.indices.astype(np.int64) * self.width + later, rows.indptr), shape)
