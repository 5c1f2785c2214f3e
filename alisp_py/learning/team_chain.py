"""The Markov chain that a team's greedy policy makes of a model."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from scipy import sparse

from alisp_py.environments.model import Model
from alisp_py.joint.team import Team, Thread
from alisp_py.learning.team_run import Parked, TeamRun, copied
from alisp_py.mdp.arrays import Floats
from alisp_py.mdp.markov_chain import Chain


def team_chain(run: TeamRun, model: Model, most: int) -> tuple[Chain, Floats] | None:
    """The chain and its start distribution, unless it has more than so many joint states."""
    numbers: dict[Hashable, int] = {}
    found: list[tuple[Team, dict[Thread, Parked]]] = []

    def number(team: Team, parked: dict[Thread, Parked]) -> int:
        if (at := numbers.setdefault(team.key(), len(found))) == len(found):
            found.append((team, parked))
        return at

    if model.start_count > most:
        return None
    machine = run.graph.source.machine
    starts = [(number(run.task.new_team(machine, start), {}), chance) for chance, start in model.starts()]
    rewards, edges = [], list[tuple[float, int, int]]()
    for source, (team, parked) in enumerate(found):
        run.start(team, parked)
        outcomes = model.outcomes(team.observation, run.take_turns())
        rewards.append(sum(chance * reward for chance, _, reward, _ in outcomes))
        for chance, observation, _, ends in outcomes:
            if not ends:
                following, its_parked = copied(team, run.parked)
                following.observe(observation)
                edges.append((chance, source, number(following, its_parked)))
        if len(found) > most:
            return None
    chances, sources, targets = zip(*edges, strict=True) if edges else ((), (), ())
    transitions = sparse.csr_array((chances, (sources, targets)), (len(found),) * 2)
    firsts, shares = zip(*starts, strict=True)
    return Chain(transitions, np.array(rewards, float)), np.bincount(firsts, shares, len(found)).astype(float)
