"""Solves each level's sub-MDPs on the learnt model."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from hexq_compiler.experience import State, as_states
from hexq_compiler.groups import Integers
from hexq_compiler.hierarchy.policy_iteration import Table
from hexq_compiler.levels import ARRIVED, WHOLE_TASK, Exit, Level, Place, Value

# The whole task is discounted at least this much. Its values then exist even if it never ends, and
# of two ways to the same reward the shorter wins.
NEARLY_ONE = 1 - 1e-6


class SubMDP:
    """The way to one target, as a table with a row for each choice at each state where a move may end."""

    def __init__(self, level: Level, target: State, discount: float, starts: Iterable[State] = ()) -> None:
        self.level, self.target = level, target
        self.discount = min(discount, NEARLY_ONE) if target == WHOLE_TASK else discount
        places = [place for place, region in level.regions.items() if target in level.targets[region]]
        self.arrivals = {
            (place, option): [(p, state) for p, state in level.successors(place, option) if state != level.model.goal]
            for place in places
            for option in level.choices(place, target)
            if option
        }
        entries = (state for arrivals in self.arrivals.values() for _, state in arrivals)
        states = [*starts, *entries] or [target or as_states(level.model.met[:, :1])[0]]  # a table cannot be empty
        self.nodes = {state: node for node, state in enumerate(dict.fromkeys(states))}
        self.rows: list[tuple[Place, Exit | None]] = []
        self._tabulate()
        self.plan = self.table.improve(self.table.evaluate(self._quickest_policy()))

    def _tabulate(self) -> None:
        level, values_below = self.level, cache(self.level.values_below)
        owners: list[int] = []
        rewards, finishes, ends, cells = [], [], [], []
        for state, node in self.nodes.items():
            place, below = level.place(state), values_below(state[: level.start])
            for option in level.choices(place, self.target):
                way = below.get(option.state if option else self.target[: level.start], ARRIVED)
                goes_on = 0.0
                for chance, after in self.arrivals[place, option] if option else ():
                    cells.append((len(owners), self.nodes[after], chance * way.discount * self.discount, chance))
                    goes_on += chance
                owners.append(node)
                rewards.append(way.followed_by(level.moves[place][option].reward if option else 0))
                finishes.append(0 if option else way.discount)
                ends.append(1 - goes_on)
                self.rows.append((place, option))
        self._finishes, self._ends = np.array(finishes, dtype=float), np.array(ends, dtype=float)
        row, column, weight, self._chances = np.array(cells).reshape(-1, 4).T
        self._cells = row.astype(int), column.astype(int)
        transitions = sparse.csr_array((weight, self._cells), shape=(len(owners), len(self.nodes)))
        self.table = Table(np.array(owners), np.array(rewards, dtype=float), transitions)

    def _quickest_policy(self) -> Integers:
        """A policy that ends wherever one can, since without a discount no other has a value to improve on."""
        # The shortest paths back from the end, through a vertex for each node and each row. Unlikely edges are long.
        nodes, rows = len(self.nodes), np.arange(len(self.rows))
        end, ending = nodes + len(rows), np.flatnonzero(self._ends > 1e-9)
        sources = np.concatenate([np.full(len(ending), end), self._cells[1], nodes + rows])
        sinks = np.concatenate([nodes + ending, nodes + self._cells[0], self.table.owners])
        lengths = np.concatenate([self._ends[ending], self._chances, np.ones(len(rows))]) ** -2
        graph = sparse.csr_matrix((lengths, (sources, sinks)), shape=(end + 1, end + 1))
        previous = dijkstra(graph, indices=end, return_predecessors=True)[1][:nodes]
        self.can_end = previous >= 0
        return np.where(self.can_end, previous - nodes, np.searchsorted(self.table.owners, np.arange(nodes)))

    def write_completions(self) -> None:
        """Gives the level the value of each move on the way to this target."""
        values = self.plan.values.tolist()
        discounts = self.plan.system.solve(self._finishes[self.plan.rows]).tolist()
        for (place, option), arrivals in self.arrivals.items():
            self.level.completions[self.target, place][option] = Value(
                self.level.moves[place][option].reward
                + self.discount * sum(chance * values[self.nodes[state]] for chance, state in arrivals),
                self.discount * sum(chance * discounts[self.nodes[state]] for chance, state in arrivals),
            )


def solve(levels: list[Level], discount: float) -> None:
    """Fills in the completions of every level."""
    for level in levels:
        for targets in level.targets.values():
            for target in targets:
                SubMDP(level, target, discount).write_completions()
