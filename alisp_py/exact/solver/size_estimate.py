"""An early lower estimate of the number of joint states, so that a problem that is too large need not be listed.

A subroutine's actions move some variables of the observation, such as x and y, and leave the others fixed. A *region*
is one machine state with one setting of the fixed variables. Searches toward the extremes of the moving ones find their
ranges, and often the exits that lead to further regions. Regions times ranges could be too many, so searches for
random targets then measure the share that can really be reached. Where those fail, the estimate is only too low.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import prod
from typing import Any, Protocol

from alisp_py.exact.solver.process import MachineState
from alisp_py.joint.menus import Step
from alisp_py.language.machine import Acting

SEARCHED = 12_000  # nodes that may be expanded to find regions: a hundredth of the limit
NEARBY = 100  # nodes that are expanded breadth first round a start or an exit
PATIENCE = 8  # expansions that bring a search no nearer before it gives up
CORNERS = 12  # searches for each region's exit: walls stop about half of them
FAR = 1 << 62  # beyond any variable's range
TARGETS, DETOURS = 24, 6  # for each subroutine; and for each target, by way of random points


class JointStates(Protocol):
    def successors(self, node: int) -> Sequence[int]: ...
    def machine_state(self, node: int) -> MachineState: ...
    def observation(self, node: int) -> Any: ...


@dataclass
class _Subroutine:
    ranges: dict[int, range] = field(default_factory=dict)  # of its moving variables, by position
    nodes: list[int] = field(default_factory=list)  # that were met breadth first


def estimate_size(graph: JointStates, starts: Iterable[int], limit: int) -> float:
    """It measures only if the answer may be above the limit, and is 0 otherwise."""
    estimator = _Estimator(graph)
    for start in starts:
        estimator.search_nearby(start, NEARBY // 10)
    estimator.find_regions(1.25 * limit)  # the margin allows for targets that are missed
    sizes = [(each, estimator.most_nodes(each)) for each in estimator.subroutines.values()]
    if sum(size for _, size in sizes) <= limit:
        return 0.0
    return sum(size * estimator.reachable_share(each) for each, size in sizes if size > limit / 10)


class _Estimator:
    def __init__(self, graph: JointStates) -> None:
        self.graph, self.random, self.work = graph, random.Random(0), 0
        self.subroutines: defaultdict[Hashable, _Subroutine] = defaultdict(_Subroutine)

    def search_nearby(self, start: int, count: int) -> None:
        queue = [start]
        for at, node in enumerate(queue):
            if at < count:
                if self.graph.machine_state(node).menu.acts:
                    self._subroutine(node).nodes.append(node)
                for each in dict.fromkeys(self._expand(node)):
                    self._note_moves(node, each)
                    if each not in queue:
                        queue.append(each)

    def find_regions(self, enough: float) -> None:
        """Searches each region toward its corners, until there are `enough` nodes if all ranges are full."""
        done: set[Hashable] = set()
        while todo := [
            (each, region, nodes)
            for each in self.subroutines.values()
            for region, nodes in self._regions(each).items()
            if each.ranges and region not in done
        ]:
            for subroutine, region, nodes in todo:
                if self.work > SEARCHED or sum(map(self.most_nodes, self.subroutines.values())) > enough:
                    return
                done.add(region)
                self._find_exit(subroutine, nodes)

    def _find_exit(self, subroutine: _Subroutine, nodes: list[int]) -> None:
        moving = list(subroutine.ranges)
        for corner in range(CORNERS):
            # The first variables take each combination of extremes in turn, and the others are drawn.
            signs = [corner & 1, corner & 2, *self.random.choices((0, 1), k=len(moving))]
            start = self.random.choice(nodes)
            end = self._search(start, {at: FAR if sign else -FAR for at, sign in zip(moving, signs, strict=False)})
            if self._region(end, subroutine.ranges) != self._region(start, subroutine.ranges):
                self.search_nearby(end, NEARBY)
                return

    def most_nodes(self, subroutine: _Subroutine) -> int:
        return len(self._regions(subroutine)) * prod(each.stop - each.start for each in subroutine.ranges.values())

    def reachable_share(self, subroutine: _Subroutine) -> float:
        """The share of random targets that a search reaches. Two failures are added, to err on the low side."""
        regions, ranges, reached = list(self._regions(subroutine).items()), dict(subroutine.ranges), 0

        def point() -> dict[int, int]:
            return {at: self.random.randrange(each.start, each.stop) for at, each in ranges.items()}

        for tried in range(TARGETS):
            (region, nodes), target = self.random.choice(regions), point()
            node = self.random.choice(nodes)
            for detour in range(DETOURS):
                node = self._search(self._search(node, point()) if detour else node, target)
                if self._distance(node, target) == 0:
                    reached += self._region(node, ranges) == region
                    break
            if reached < (tried - 2) / 2:
                return 0.0
        return reached / (TARGETS + 2)

    def _search(self, start: int, target: dict[int, int]) -> int:
        """Greedy best-first search under one call stack. It gives the nearest node that it found."""
        best, caller = (self._distance(start, target), start), self.graph.machine_state(start).caller
        queue, seen, patience = [best], {start}, PATIENCE
        while queue and patience and best[0] and len(seen) < SEARCHED / 2:
            patience -= 1
            for node in self._expand(heappop(queue)[1]):
                if node not in seen and self.graph.machine_state(node).caller is caller:
                    seen.add(node)
                    heappush(queue, found := (self._distance(node, target), node))
                    if found[0] < best[0]:
                        best, patience = found, PATIENCE
        self._note_moves(start, best[1])
        return best[1]

    def _expand(self, node: int) -> Sequence[int]:
        self.work += 1
        return self.graph.successors(node)

    def _note_moves(self, node: int, later: int) -> None:
        """Which variables a subroutine moves, and how far."""
        if self.graph.machine_state(later).caller is self.graph.machine_state(node).caller:
            ranges = self._subroutine(node).ranges
            for at, (old, new) in enumerate(zip(self._variables(node), self._variables(later), strict=True)):
                if old != new and type(new) is int:
                    known = ranges.get(at, range(old, old + 1))
                    ranges[at] = range(min(known.start, new), max(known.stop, new + 1))

    def _regions(self, subroutine: _Subroutine) -> dict[Hashable, list[int]]:
        found = defaultdict(list)
        for node in subroutine.nodes:
            found[self._region(node, subroutine.ranges)].append(node)
        return found

    def _region(self, node: int, moving: dict[int, range]) -> Hashable:
        fixed = (value for at, value in enumerate(self._variables(node)) if at not in moving)
        # Not the menu itself, as that also holds the values of annotations.
        stops = (each.stop for each in self.graph.machine_state(node).menu.options if isinstance(each, Step))
        return *(stop.after if isinstance(stop, Acting) else stop.pending for stop in stops), *fixed

    def _subroutine(self, node: int) -> _Subroutine:
        return self.subroutines[self.graph.machine_state(node).subroutine]

    def _variables(self, node: int) -> tuple[Any, ...]:
        observation = self.graph.observation(node)
        return observation if isinstance(observation, tuple) else (observation,)

    def _distance(self, node: int, target: dict[int, int]) -> int:
        variables = self._variables(node)
        return sum(abs(variables[at] - value) for at, value in target.items())
