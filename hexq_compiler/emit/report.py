"""What was found at each level, in the world's own words."""

from __future__ import annotations

from dataclasses import dataclass, field

import networkx as nx

from alisp_py.syntax.data import show
from hexq_compiler.emit.vocabulary import Vocabulary, in_words, sort_key
from hexq_compiler.hierarchy.judge import Hierarchy
from hexq_compiler.levels import Exit, Level, Place
from hexq_compiler.ordering import Changes, fastest_first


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
    return f"{count:,} {noun}{'s' * (count != 1)}"


def report_variables(words: Vocabulary, changes: Changes) -> list[VariableReport]:
    return [
        VariableReport(words.variables[index].name, changes.counts[index], changes.rates[index], index in words.order)
        for index in fastest_first(changes.rates)
    ]


def report_level(words: Vocabulary, level: Level, parameters: int) -> LevelReport:
    graph = nx.DiGraph()
    nodes = {place: words.place_values(level, place) for place in level.regions}
    for place in sorted(nodes, key=lambda place: sort_key(nodes[place])):
        exits = sorted(_describe(words, option) for option in level.rules[place] if _is_exit(level, place, option))
        graph.add_node(nodes[place], region=level.regions[place], exits=exits)
    for place, moves in level.moves.items():
        afters = {level.place(state) for option in moves for _, state in level.successors(place, option)}
        graph.add_edges_from((nodes[place], nodes[after]) for after in sorted(afters & nodes.keys() - {place}))
    full_table = sum(len(level.targets[region]) * len(level.options(p)) for p, region in level.regions.items())
    counts = len(nodes), level.region_count, level.exit_count, parameters, full_table
    return LevelReport(words.own_names(level), *counts, graph)


def _is_exit(level: Level, place: Place, option: Exit) -> bool:
    if level.is_top:
        rule = level.rules[place][option]
        return rule is not None and any(branch.head is None for branch in rule.branches)
    return (place, option) in level.leaving


def _describe(words: Vocabulary, option: Exit) -> str:
    where = " ".join(map(show, words.values(option.state)))
    name = words.action_name(option.action)
    return "action " * name.lstrip("-").isdigit() + name + f" at {where}" * bool(where)


def why_flat(words: Vocabulary, hierarchy: Hierarchy, cut_short: bool) -> str | None:
    """Why nothing decomposed, if nothing did."""
    top = hierarchy.levels[-1]
    model, names = top.model, words.own_names(top)
    if top.below:
        return None
    if len(names) == 1 and len(words.variables) == 1:
        return "the state is one variable; if it packs several, name them with `deffeature` and `defstate`"
    if cut_short:
        return "the search was cut short before any hierarchy held up"
    if len(names) == 1:
        return f"only {names[0]} matters"
    if hierarchy.lost_value:
        return "every hierarchy that was found did worse than the flat policy, at least from some state"
    if any(rule and rule.reward >= 0 and rule.leaves and len(p) < top.width for (p, _), rule in model.rules.items()):
        return "moves cost nothing, so a subroutine would have no reason to reach its exit"
    faster = in_words([term.name for term in words.terms(0, top.width - 1)])
    return f"no region can be crossed for certain: moves in {faster} may change a slower variable or end the task"
