"""Finding every joint state of a program with threads. A state here is a view, which includes the other threads."""

from __future__ import annotations

from dataclasses import fields
from functools import lru_cache

import numpy as np
from scipy.sparse import csgraph

from alisp_py.diagnostics import ALispError
from alisp_py.environments.model import Model, Outcome
from alisp_py.environments.observations import Observation
from alisp_py.exact.solver.enumeration import Enumerator
from alisp_py.exact.solver.limits import require_room
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.team_process import TeamProcess
from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.team import Team, spawns_for_ever
from alisp_py.language.ir import Spawn
from alisp_py.language.machine import Acting
from alisp_py.mdp.arrays import NONE

CACHE_SIZE = 100_000  # of the model's answers, which many turns share


class TeamEnumerator(Enumerator):
    def __init__(self, menus: Menus, model: Model) -> None:
        if menus.scheme.recursive:
            raise ALispError("recursive optimality is not defined for threads, as each choice serves the whole team")
        super().__init__(menus, model)
        self.states, self._outcomes = menus.states, lru_cache(CACHE_SIZE)(model.outcomes)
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
        move = self.moves.add(outcomes)
        for following in self.moves.following[self.moves.first[move] :]:
            self.columns.append(self._after_action(self.states.observation(following).team.running.frame)[following])
        return move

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
