"""The value of the greedy policy: exact where there is a model and its chain fits, else estimated from episodes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.environments.boundary import Environment
from alisp_py.language.machine import GrowthError
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.episodes import play
from alisp_py.learning.graph import Graph
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.entry_points import entry_point
from alisp_py.learning.kernel.layout import CHAIN_FULL, Unrolled
from alisp_py.learning.run import Run
from alisp_py.mdp.markov_chain import Chain

# What the work on a chain costs, in simulated steps.
STEPS_PER_NODE = 20
SWEEP_STEPS, EDGES_PER_STEP = 100, 40


class Evaluation(NamedTuple):
    value: float
    exact: bool
    within: int | None = None  # the episode limit, if the value is the return up to it
    episodes: int = 0
    standard_error: float | None = None

    def __str__(self) -> str:
        how = "exact" if self.exact else f"mean of {self.episodes:,} episode{'s' * (self.episodes != 1)}"
        error = "" if self.standard_error is None else f" ± {self.standard_error:.2g}"
        limit = f", within the limit of {self.within:,} steps" if self.within else ""
        return f"{self.value:.6g}{error} ({how}{limit})"


class Evaluator:
    """`cost` adds up its work, in steps, so that callers can keep it to a share of their own."""

    def __init__(self, graph: Graph, seed: int | list[int], dynamics: Dynamics, *, reconsiders: bool = False) -> None:
        self.task = graph.task
        self.run = Run(graph, seed, dynamics, reconsiders=reconsiders)
        self.cost = 0
        self._capacity = 1 << 12
        self._too_large = 0.0  # a number of nodes that a chain has been seen to pass

    def exactly(self, max_nodes: int) -> Evaluation | None:
        starts = self.run.dynamics.starts
        try:
            unrolled = self._unroll(max_nodes) if starts and max_nodes > self._too_large else None
        except GrowthError:  # the chain has no time limit, so it may grow where no episode can
            self.run.graph.source.census.forget()
            unrolled, self._too_large = None, math.inf
        if unrolled is None:
            return None
        count, edges = unrolled.progress["nodes"].item(), unrolled.edges[: unrolled.progress["edges"].item()]
        transitions = sparse.csr_array((edges["chance"], (edges["source"], edges["target"])), (count, count))
        chain = Chain(transitions, unrolled.nodes["reward"][:count].copy())
        values, within = chain.values(self.task.discount), None
        if values is None:
            values, sweeps = chain.values_within(within := self.task.episode_limit)
            self.cost += sweeps * (SWEEP_STEPS + len(edges) // EDGES_PER_STEP)
        chances = np.diff(self.run.dynamics.outcomes["threshold"][:starts], prepend=0)
        return Evaluation(float(chances @ values[1 : starts + 1]), True, within)

    def by_episodes(self, environment: Environment, episodes: int, steps: float) -> Evaluation:
        """Plays so many whole episodes, or fewer once they have taken so many steps."""
        played = [play(self.run, environment)]
        taken = played[0].steps
        while len(played) < episodes and taken < steps:
            played.append(play(self.run, environment))
            taken += played[-1].steps
        self.cost += taken
        returns = np.array([episode.discounted for episode in played])
        error = float(returns.std(ddof=1)) / math.sqrt(len(played)) if len(played) > 1 else None
        within = max((episode.steps for episode in played if episode.truncated), default=None)
        return Evaluation(float(returns.mean()), False, within, len(played), error)

    def _unroll(self, max_nodes: int) -> Unrolled | None:
        while self._capacity <= self.run.dynamics.starts + 1:
            self._capacity *= 2
        while True:
            size = self._capacity
            links, nodes = np.zeros(2 * size, layout.LINK), np.zeros(size, layout.NODE)
            unrolled = Unrolled(np.zeros(1, layout.PROGRESS), links, nodes, np.zeros(4 * size, layout.EDGE))
            request = self.run.until_done(entry_point("unroll", self.run.core, unrolled), unrolled)
            self.cost += STEPS_PER_NODE * unrolled.progress["nodes"].item()
            if request != CHAIN_FULL:
                return unrolled
            if size >= max_nodes:
                self._too_large = size
                return None
            self._capacity *= 2
