"""What the greedy policy earns: exact where there is a model and its chain fits, else estimated from episodes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.diagnostics import rounded
from alisp_py.environments.boundary import Environment
from alisp_py.language.machine import GrowthError
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.episodes import Episode, play
from alisp_py.learning.factory import new_run
from alisp_py.learning.graph import Graph
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.greedy_chain import JOINT
from alisp_py.learning.kernel.layout import CHAIN_FULL, GreedyChain
from alisp_py.learning.team_chain import team_chain
from alisp_py.learning.team_run import TeamRun
from alisp_py.mdp.arrays import Floats
from alisp_py.mdp.markov_chain import Chain

# What the work on a chain costs, in simulated steps.
STEPS_PER_NODE = 20
NODES_PER_TEAM_STATE = 50  # a team's chain is built in Python
SWEEP_STEPS, EDGES_PER_STEP = 100, 40


class Evaluation(NamedTuple):
    """`value` is the discounted return with no time limit, and `mean_return` the plain return within it."""

    value: float
    exact: bool
    within: int | None = None  # the episode limit, if the value is the return up to it
    episodes: int = 0
    standard_error: float | None = None
    mean_return: float = 0.0
    mean_return_error: float | None = None
    truncated: float = 0.0  # the share of episodes that are cut short
    monotonous: bool = False  # no step or no episode earns more than another

    @classmethod
    def of(cls, played: Sequence[Episode]) -> Evaluation:
        totals, discounted, steps, truncated = map(np.array, zip(*played, strict=True))
        within = int(steps[truncated].max()) if truncated.any() else None
        value = float(discounted.mean()), False, within, len(played), standard_error(discounted)
        return cls(*value, float(totals.mean()), standard_error(totals), float(truncated.mean()), not np.ptp(totals))

    def goal(self, discount_declared: bool) -> float:
        """The figure that training serves."""
        return self.value if discount_declared else self.mean_return

    def goal_error(self, discount_declared: bool) -> float:
        return (self.standard_error if discount_declared else self.mean_return_error) or 0.0

    @property
    def mean_return_text(self) -> str:
        how = "exact" if self.exact else f"mean of {self.episodes:,} episodes" if self.episodes > 1 else "one episode"
        cut = f", {100 * self.truncated:.3g}% cut short" if self.truncated > 1e-4 else ""
        return f"{_figure(self.mean_return, self.mean_return_error)} ({how}{cut})"

    def __str__(self) -> str:
        lines = [f"mean return  {self.mean_return_text}"]
        if _figure(self.value, None) != _figure(self.mean_return, None):
            limit = f"within the limit of {self.within:,} steps" if self.within else "with no time limit"
            lines.append(f"value        {_figure(self.value, self.standard_error)} ({limit})")
        return "\n".join(lines)


def standard_error(samples: Floats) -> float | None:
    return float(samples.std(ddof=1)) / math.sqrt(len(samples)) if len(samples) > 1 else None


def _figure(mean: float, error: float | None) -> str:
    return f"{mean:.6g} ± {rounded(error):g}" if error else f"{mean:.6g}"


class Evaluator:
    """`cost` adds up its work, in steps, so that callers can keep it to a share of their own."""

    def __init__(
        self, graph: Graph, seed: int | list[int], dynamics: Dynamics, *, hierarchical_greedy: bool = False
    ) -> None:
        self.task = graph.task
        self.run = new_run(graph, seed, dynamics, hierarchical_greedy=hierarchical_greedy)
        self.cost = 0
        self._capacity = 1 << 12
        self._too_large = 0.0  # a number of nodes that a chain has been seen to pass

    def exactly(self, max_nodes: int, *, minds_cap: bool = True) -> Evaluation | None:
        """Without `minds_cap`, our own cap on an episode is left out where it can be, which spares most of the work."""
        build = self._team_chain if self.task.threaded else self._chain
        try:
            built = build(max_nodes) if max_nodes > self._too_large else None
        except GrowthError:  # the chain has no time limit, so it may grow where no episode can
            self.run.graph.source.frame_counter.forget()
            built, self._too_large = None, math.inf
        if built is None:
            return None
        chain, starts, rewards = built
        values, limit = chain.values(self.task.discount), self.task.episode_limit
        if values is not None and self.task.discount == 1 and not (minds_cap or self.task.time_limited):
            return Evaluation(float(starts @ values), True, mean_return=float(starts @ values))
        mean_return, truncated, sweeps = chain.within(starts, limit)
        self.cost += sweeps * (SWEEP_STEPS + chain.transitions.nnz // EDGES_PER_STEP)
        value, within = (mean_return, limit) if values is None else (float(starts @ values), None)
        monotonous = np.ptp(rewards) <= 1e-9 * np.abs(rewards).max()
        return Evaluation(value, True, within, 0, None, mean_return, None, truncated, bool(monotonous))

    def by_episodes(self, environment: Environment, episodes: int, steps: float) -> Evaluation:
        return Evaluation.of(self.play(environment, episodes, steps))

    def play(
        self, environment: Environment, episodes: int, steps: float, seed: int | None = None, most: float = math.inf
    ) -> list[Episode]:
        """So many whole episodes, or fewer once they have taken so many steps. With a seed, each has the next one."""
        played: list[Episode] = []
        taken = 0
        while not played or (len(played) < episodes and taken < steps):
            played.append(play(self.run, environment, seed=None if seed is None else seed + len(played), most=most))
            taken += played[-1].steps
        self.cost += taken
        return played

    def _chain(self, max_nodes: int) -> tuple[Chain, Floats, Floats] | None:
        """The greedy policy's chain, its start distribution, and the reward of each joint state."""
        count = self.run.dynamics.starts
        if not (count and (built := self._unroll(max_nodes))):
            return None
        nodes, moves = built.nodes[: built.progress["nodes"].item()], built.transitions
        moves = moves[: built.progress["transitions"].item()]
        transitions = sparse.csr_array((moves["chance"], (moves["source"], moves["target"])), (len(nodes),) * 2)
        chain, starts = Chain(transitions, nodes["reward"].copy()), np.zeros(len(nodes))
        starts[1 : count + 1] = np.diff(self.run.dynamics.outcomes["threshold"][:count], prepend=0)
        return chain, starts, chain.rewards[nodes["kind"] == JOINT]

    def _team_chain(self, max_nodes: int) -> tuple[Chain, Floats, Floats] | None:
        assert isinstance(self.run, TeamRun)
        model, most = self.task.environment.model, max_nodes // NODES_PER_TEAM_STATE
        built = model and team_chain(self.run, model, most)
        if not built:
            self._too_large = max_nodes
            return None
        self.cost += len(built[1])
        return *built, built[0].rewards

    def _unroll(self, max_nodes: int) -> GreedyChain | None:
        while self._capacity <= self.run.dynamics.starts + 1:
            self._capacity *= 2
        while True:
            size = self._capacity
            links, nodes = np.zeros(2 * size, layout.LINK), np.zeros(size, layout.NODE)
            chain = GreedyChain(np.zeros(1, layout.PROGRESS), links, nodes, np.zeros(4 * size, layout.TRANSITION))
            request = self.run.until_done("unroll", chain)
            self.cost += STEPS_PER_NODE * chain.progress["nodes"].item()
            if request != CHAIN_FULL:
                return chain
            if size >= max_nodes:
                self._too_large = size
                return None
            self._capacity *= 2
