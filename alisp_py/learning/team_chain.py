"""The Markov chain that a team's greedy policy makes of a model."""

from __future__ import annotations

from collections.abc import Hashable

from alisp_py.environments.model import Model
from alisp_py.joint.team import Team, Thread
from alisp_py.learning.team_run import Parked, TeamRun, copied
from alisp_py.mdp.arrays import Floats
from alisp_py.mdp.markov_chain import Chain, unrolled


def team_chain(run: TeamRun, model: Model, most: int) -> tuple[Chain, Floats] | None:
    """The chain and its start distribution, unless it has more than so many joint states."""
    teams: dict[Hashable, tuple[Team, dict[Thread, Parked]]] = {}

    def key_of(team: Team, parked: dict[Thread, Parked]) -> Hashable:
        teams.setdefault(key := team.key(), (team, parked))
        return key

    def move(key: Hashable) -> tuple[float, list[tuple[float, Hashable]]]:
        team, parked = teams[key]
        run.start(team, parked)
        outcomes, onward = model.outcomes(team.observation, run.take_turns()), []
        for chance, observation, _, ends in outcomes:
            if not ends:
                following, its_parked = copied(team, run.parked)
                following.observe(observation)
                onward.append((chance, key_of(following, its_parked)))
        return sum(chance * reward for chance, _, reward, _ in outcomes), onward

    if model.start_count > most:
        return None
    machine = run.graph.source.machine
    starts = [(chance, key_of(run.task.new_team(machine, start), {})) for chance, start in model.starts()]
    return unrolled(starts, move, most)
