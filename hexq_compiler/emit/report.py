"""What was found at each level, in the world's own words."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

import networkx as nx

from alisp_py.syntax.data import show
from hexq_compiler.emit.vocabulary import Vocabulary
from hexq_compiler.levels import AbstractAction, Level, Place
from hexq_compiler.ordering import Changes
from hexq_compiler.variables import sort_key


@dataclass(frozen=True)
class VariableReport:
    """`changes` is a count, and `frequency` the changes per step that set the order. An unused one never matters."""

    name: str
    changes: int
    frequency: float
    used: bool


@dataclass(frozen=True)
class LevelReport:
    """`parameters` are the values stored; `full_table` counts every target, state and option, as the paper does.

    The nodes of `graph` are the abstract states, as tuples of values, each with its `region` and the
    `exits` that start there. Its edges are the predictable moves. At the top level, which has no exits,
    `exits` lists the options that may end the task.
    """

    variables: list[str]
    states: int
    regions: int
    exits: int
    parameters: int
    full_table: int
    graph: nx.DiGraph = field(repr=False, compare=False)

    def __str__(self) -> str:
        counts = [_counted(self.states, "state"), self.outline, _counted(self.parameters, "value")]
        return f"{' '.join(self.variables)}: {', '.join(counts)}"

    @property
    def outline(self) -> str:
        return f"{_counted(self.regions, 'region')}, {_counted(self.exits, 'exit')}" if self.exits else "the whole task"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def report_variables(words: Vocabulary, changes: Changes, used: Collection[int]) -> list[VariableReport]:
    return [
        VariableReport(words.variables[index].name, changes.counts[index], changes.rates[index], index in used)
        for index in changes.fastest_first
    ]


def report_level(words: Vocabulary, level: Level, parameters: int) -> LevelReport:
    graph = nx.DiGraph()
    nodes = {place: words.place_values(level, place) for place in level.regions}
    for place in sorted(nodes, key=lambda place: sort_key(nodes[place])):
        exits = sorted(
            _describe(words, option) for option in level.predictions[place] if _is_exit(level, place, option)
        )
        graph.add_node(nodes[place], region=level.regions[place], exits=exits)
    for place, moves in level.moves.items():
        afters = {level.place(state) for option in moves for _, state in level.successors(place, option)}
        graph.add_edges_from((nodes[place], nodes[after]) for after in sorted(afters & nodes.keys() - {place}))
    counts = len(nodes), level.region_count, level.exit_count, parameters, level.full_table
    return LevelReport(words.own_names(level), *counts, graph)


def _is_exit(level: Level, place: Place, option: AbstractAction) -> bool:
    if level.is_top:
        prediction = level.predictions[place][option]
        return prediction is not None and any(head is None for _, head in prediction.branches)
    return (place, option) in level.leaving


def _describe(words: Vocabulary, option: AbstractAction) -> str:
    where = " ".join(map(show, words.values(option.state)))
    name = words.action_name(option.action)
    name = f"action {name}" if name.lstrip("-").isdigit() else name
    return f"{name} at {where}" if where else name
