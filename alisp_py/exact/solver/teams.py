"""The joint process of a team, and each thread's own view of it.

As a whole, a team is one decision process: each turn leads in no time to the next, and the last takes a step of the
environment. That gives the optimum. A thread's three parts are cut at its own calls and returns, so for them its
action leads straight to its own next turn, with the others acting optimally in between. That process has the same
nodes, options and Q, and it is the one of a single stack.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError
from alisp_py.environments.model import Model, Outcome
from alisp_py.environments.observations import Observation
from alisp_py.exact.solver.enumeration import Enumerator
from alisp_py.exact.solver.limits import require_room
from alisp_py.exact.solver.process import Process
from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.team import Team, spawns_for_ever
from alisp_py.language.ir import Finish, Spawn
from alisp_py.language.machine import Acting
from alisp_py.language.runtime import View
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection, without_rows
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.optimum import Optimum, optimise

NEGLIGIBLE = 1e-15  # a chance that is only rounding
DENSE_CELLS = 4_000_000  # that are solved for at once
CACHE_SIZE = 100_000  # of the model's answers, which many turns share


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


class TeamEnumerator(Enumerator):
    """A state here is a thread's view, which includes the other threads."""

    def __init__(self, menus: Menus, model: Model) -> None:
        if menus.scheme.recursive:
            raise ALispError("recursive optimality is not defined for threads, as each choice serves the whole team")
        super().__init__(menus, model)
        self._outcomes = lru_cache(CACHE_SIZE)(model.outcomes)
        self.turns: dict[tuple[int, Step], tuple[bool, list[int]]] = {}  # whether it steps; the threads' new numbers

    def refuse_early(self) -> None:
        require_room(self.menus, self.model, self.model.start_count)

    def run(self) -> TeamProcess:
        process = self._with_turns(super().run())
        _refuse_idle_cycles(process)
        return process

    def _start_state(self, observation: Observation) -> int:
        return self.states.number(self.menus.task.new_team(self.menus.machine, observation).view())

    def _act(self, state: int, step: Step, nodes: object) -> int:
        """A turn leads not to its own thread's `nodes`, but to the next turn, in this step or the next."""
        team: Team = self.states.observation(state).team.copy()
        before, stop = team.ordered(), step.stop
        assert isinstance(stop, Acting)
        team.take(tuple(stop.after.caller.stack())[::-1] if stop.after.caller else (), stop)
        numbers = {thread: number for number, thread in enumerate(team.ordered())}
        self.turns[state, step] = not team.running, [numbers.get(thread, NONE) for thread in before]
        if team.running:
            outcomes: list[Outcome] = [(1.0, team.view(), 0.0, False)]
        else:
            outcomes = [
                (chance, None if ends else team.observing(observation).view(), reward, ends)
                for chance, observation, reward, ends in self._outcomes(team.observation, team.action)
            ]
        pair = self.pairs.add(outcomes)
        for following in self.pairs.following[self.pairs.first[pair] :]:
            self.columns.append(self._after_action(self.states.observation(following).team.running.frame)[following])
        return pair

    def _with_turns(self, process: Process) -> TeamProcess:
        teams = {state: self.states.observation(state).team for state in np.unique(process.state).tolist()}
        running = {state: [*team.ordered()].index(team.running) for state, team in teams.items()}
        width, owners = max(len(team.threads()) for team in teams.values()), process.undiscounted.owner
        steps, renumbered = np.zeros(len(owners), bool), np.tile(np.arange(width, dtype=np.int32), (len(owners), 1))
        for option in np.flatnonzero(process.is_action).tolist():
            steps[option], numbers = self.turns[int(process.state[owners[option]]), process.step(option)]
            renumbered[option] = numbers + [NONE] * (width - len(numbers))
        shared = {each.name: getattr(process, each.name) for each in fields(process)}
        nodes = np.array([running[state] for state in process.state.tolist()])
        return TeamProcess(**shared, steps=steps, running=nodes, renumbered=renumbered)


def _refuse_idle_cycles(process: TeamProcess) -> None:
    mdp = process.undiscounted
    components = csgraph.connected_components(mdp.graph(mdp.usable & ~process.steps), connection="strong")[1]
    for spawn in process.steps_among((np.bincount(components)[components] > 1)[mdp.owner] & process.at_sites(Spawn)):
        raise spawns_for_ever().at(spawn.site.span)
