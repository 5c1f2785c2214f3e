"""What is written out: a program, its policy, and what was found at each level, in the world's own words."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import networkx as nx

from alisp_py import Entry
from alisp_py.syntax.data import show
from hexq_compiler.emit.vocabulary import Vocabulary
from hexq_compiler.levels import AbstractAction, AbstractState, Level
from hexq_compiler.ordering import Changes
from hexq_compiler.variables import sort_key

MOST_DRAWN = 1000  # states of a level


@dataclass(frozen=True)
class VariableReport:
    """`changes` is a count, and `frequency` the changes per step that set the order. An unused one never matters."""

    name: str
    changes: int
    frequency: float
    used: bool


@dataclass(frozen=True)
class LevelReport:
    """`parameters` are the values stored; `full_table` counts every target, state and action, as the paper does.

    The nodes of `graph` are the abstract states, as tuples of values, each with its `region` and the
    `exits` that start there. Its edges are the internal actions. At the top level, which has no exits,
    `exits` lists the actions that may end the task.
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


class Written(NamedTuple):
    definitions: list[str]
    entries: dict[Entry, float]
    levels: list[LevelReport]
    subgoals: Sequence[str] = ()
    why_flat: str | None = None


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def report_variables(words: Vocabulary, changes: Changes, used: Collection[int]) -> list[VariableReport]:
    return [
        VariableReport(words.variables[index].name, changes.counts[index], changes.rates[index], index in used)
        for index in changes.fastest_first
    ]


def report_level(words: Vocabulary, level: Level, parameters: int) -> LevelReport:
    graph = nx.DiGraph()
    nodes = {here: words.abstract_values(level, here) for here in level.regions}
    for here in sorted(nodes, key=lambda here: sort_key(nodes[here])):
        exits = [_describe(words, action) for action in level.predictions[here] if _is_exit(level, here, action)]
        graph.add_node(nodes[here], region=level.regions[here], exits=sorted(exits))
    for here, internal in level.internal.items():
        afters = {level.abstract(state) for action in internal for _, state in level.successors(here, action)}
        graph.add_edges_from((nodes[here], nodes[after]) for after in sorted(afters & nodes.keys() - {here}))
    counts = len(nodes), level.region_count, level.exit_count, parameters, level.full_table
    return LevelReport(words.own_names(level), *counts, graph)


def _is_exit(level: Level, here: AbstractState, action: AbstractAction) -> bool:
    if level.is_top:
        prediction = level.predictions[here][action]
        return prediction is not None and any(head is None for _, head in prediction.branches)
    return (here, action) in level.leaving


def _describe(words: Vocabulary, action: AbstractAction) -> str:
    where = " ".join(map(show, words.values(action.prefix)))
    name = words.action_name(action.primitive)
    name = f"action {name}" if name.lstrip("-").isdigit() else name
    return f"{name} at {where}" if where else name
