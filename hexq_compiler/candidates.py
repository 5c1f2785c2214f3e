"""The programs that a model suggests, each with its value on that model: subgoals, HEXQ's levels, and flat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import networkx as nx
import numpy as np

from alisp_py import Entry
from alisp_py.mdp.arrays import NONE
from alisp_py.mdp.decision_process import NEARLY_ONE
from hexq_compiler.emit.drawing import MOST_STATES
from hexq_compiler.emit.level_subroutines import LevelSubroutine
from hexq_compiler.emit.level_tables import level_entries
from hexq_compiler.emit.level_text import level_definitions
from hexq_compiler.emit.report import LevelReport, report_level
from hexq_compiler.emit.subgoal_text import SubgoalWriter
from hexq_compiler.emit.vocabulary import Vocabulary, in_words, item, listed
from hexq_compiler.exits import PrefixModel
from hexq_compiler.levels import Level, decompose, is_complete, stacked
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.ordering import count_changes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.stationarity import differs_by_state
from hexq_compiler.sub_mdps import solve_levels
from hexq_compiler.subgoals.effects import Navigation, Subgoal, find_subgoals
from hexq_compiler.subgoals.options import TooLarge
from hexq_compiler.subgoals.subroutines import Arrangements, Walk
from hexq_compiler.subgoals.tables import Solver
from hexq_compiler.transitions import as_states
from hexq_compiler.variables import Variable


class Written(NamedTuple):
    """A program's definitions, its policy's entries, and its levels for the report."""

    definitions: list[str]
    entries: dict[Entry, float]
    levels: list[LevelReport]
    subgoals: Sequence[str] = ()


class Candidate(NamedTuple):
    """`sizes` counts its values by part. Only the one that is chosen is written out."""

    shape: str
    value: float
    sizes: Counter[str]
    write: Callable[[], Written]


def words_for(model: FlatModel, order: list[int]) -> Vocabulary:
    return Vocabulary(model.factored.experience.world.program, [model.variables[each] for each in order])


def flat_candidate(optimum: FlatOptimum) -> Candidate:
    return Candidate("flat", optimum.value, Counter(external=int(optimum.model.legal.sum())), partial(_flat, optimum))


def _flat(optimum: FlatOptimum) -> Written:
    """One choice among all actions, whose whole values are kept as its external ones."""
    model, order = optimum.model, sorted(optimum.model.tracked, key=lambda each: optimum.model.variables[each].position)
    words = words_for(model, order)
    variables, columns = words.variables, [model.variables[each].decode(model.values[each]) for each in order]
    features = words.digit_features()
    if features and len(order) == len(model.variables):  # the digits would save nothing
        columns = [(np.array([each.stride for each in variables]) @ columns).tolist()]
        variables, features = [Variable("obs", "(obs)", columns[0])], []
    states, names = list(zip(*columns, strict=True)), [variable.name for variable in variables]
    entries = {
        Entry("external", "root", 0, (words.action(action),), states[state]): value
        for (state, action), value in zip(
            np.argwhere(model.legal).tolist(), optimum.q[model.legal].tolist(), strict=True
        )
    }
    actions, items = listed([words.action_name(each) for each in range(model.actions)]), listed([*map(item, variables)])
    root = f"(defun root ()\n((loop (action (choose any {actions})))\n:depends-on {items}))"
    graph = nx.DiGraph()
    if model.size <= MOST_STATES:
        steps = model.transitions.take(~model.transitions.ended & (model.transitions.before != model.transitions.after))
        graph.add_nodes_from((state, {"region": 0, "exits": []}) for state in states)
        graph.add_edges_from(
            (states[before], states[after]) for before, after in zip(steps.before, steps.after, strict=True)
        )
    report = LevelReport(names, model.size, 1, 0, len(entries), model.legal.size, graph)
    return Written([*features, f";; The whole task: any action, by {in_words(names)}.\n{root}"], entries, [report])


def subgoal_candidates(optimum: FlatOptimum, *, cut_short: bool) -> Iterator[Candidate]:
    """With the moves as a means to subgoals, and then with every change as one, as for switches that enable others."""
    model, found = optimum.model, Navigation.of(optimum.model)
    navigations = [found._replace(enablers=[])] if 0 < len(found.position) < len(model.tracked) else []
    navigations += [found] if navigations and found.enablers else []
    for navigation in [*navigations, Navigation.none(model)]:
        subgoals = find_subgoals(optimum, navigation)
        if not subgoals or (not navigation.position and _spells_route(subgoals, model)):
            continue
        arrangements, solver = (
            Arrangements(model, navigation, subgoals, cut_short=cut_short),
            Solver(optimum, navigation),
        )
        for root in arrangements:
            with suppress(TooLarge):
                value, solutions = solver.solve(root)
                sizes = Counter[str]()
                for table in (table for solution in solutions.values() for table in solution.tables):
                    sizes[table.part] += len(table.values)
                writer = SubgoalWriter(words_for(model, list(range(len(model.variables)))), navigation, solutions)
                yield Candidate("subgoals", value, sizes, partial(_subgoals, writer, arrangements))


def _spells_route(subgoals: list[Subgoal], model: FlatModel) -> bool:
    """Whether some variable but a flag is taken from value to value, which with no walk is just one way through."""
    counts = Counter(each.variable for each in subgoals for _ in each.values)
    return any(count > 1 and model.factored.sizes[variable] > 2 for variable, count in counts.items())


def _subgoals(writer: SubgoalWriter, arrangements: Arrangements) -> Written:
    """The report has the position as its lowest level, then the subgoals' variables by their causal depth."""
    model, navigation, depths = arrangements.model, arrangements.navigation, arrangements.depths()
    ranks = dict.fromkeys(model.tracked, len(depths)) | dict.fromkeys(navigation.position, NONE)
    for subgoal, depth in depths.items():
        if subgoal.values:
            ranks[subgoal.variable] = min(depth, ranks[subgoal.variable])
    kept = [each for each in model.tracked if each not in navigation.resources]
    layers = {rank: [each for each in kept if ranks[each] == rank] for rank in sorted({ranks[each] for each in kept})}
    order = [each for layer in layers.values() for each in layer]

    # A move's use of a resource makes no exit, but whatever else changes one is an exit as an ending is.
    steps = model.transitions.take(navigation.supplied[model.transitions.before])
    for resource in navigation.resources:
        steps = steps._replace(ended=steps.ended | (steps.changes(resource) & ~np.isin(steps.action, navigation.moves)))
    drifts = differs_by_state if navigation.enablers else lambda pools: np.zeros(len(pools.groups), bool)
    prefixes = PrefixModel(steps.over(order), np.flatnonzero(model.starts), model.actions, drifts, seek_goal=False)
    levels = stacked(prefixes, accumulate(map(len, layers.values())))

    entries, sizes = dict(writer.entries()), Counter[int]()
    counts = Counter(entry.function for entry in entries)
    for each, name in writer.names.items():
        rank = (
            NONE if isinstance(each, Walk) else ranks.get(each.subgoal.variable if each.subgoal else NONE, len(depths))
        )
        sizes[min(sum(other < rank for other in layers), len(layers) - 1)] += counts[name]
    reports = [report_level(words_for(model, order), level, sizes[index]) for index, level in enumerate(levels)]
    names = [name for each, name in writer.names.items() if each.subgoal]
    resources = [writer.variables[each].name for each in navigation.resources]
    reports[-1] = replace(reports[-1], variables=reports[-1].variables + resources)
    return Written([*words_for(model, model.tracked).digit_features(), *writer.definitions()], entries, reports, names)


def level_candidates(optimum: FlatOptimum, most_values: float, *, cut_short: bool) -> Iterator[Candidate]:
    """From the simplest to read to the most cautious."""
    model, discount = optimum.model, optimum.model.factored.experience.world.program.discount
    if optimum.discount != min(discount, NEARLY_ONE):
        return  # a subroutine's tables could not say how long it takes
    order = [
        model.tracked[each] for each in count_changes(model.transitions.over(model.tracked), evenly=True).fastest_first
    ]
    words, starts = words_for(model, order), np.flatnonzero(model.starts)
    states = as_states(model.values[order][:, starts])
    for levels in _decompositions(model, order, 0 if model.steps_cost else optimum.prize):
        if len(levels) > 1 and is_complete(levels) and sum(level.full_table for level in levels) <= most_values:
            solve_levels(levels, discount)
            top = levels[-1]
            values = [next(iter(top.values(state, top.values_below(state)).values())).reward for state in states]
            written = written_levels(words, levels, cut_short=cut_short)
            sizes = Counter(entry.part for entry in written.entries)
            yield Candidate("levels", float(model.starts[starts] @ values), sizes, lambda found=written: found)  # type: ignore[misc]


def _decompositions(model: FlatModel, order: list[int], prize: float) -> Iterator[list[Level]]:
    split = partial(decompose, most_options=SETTINGS.most_options, prize=prize)
    prefix_model = partial(PrefixModel, model.transitions.over(order), np.flatnonzero(model.starts), model.actions)
    prefixes = prefix_model(differs_by_state, seek_goal=True)
    if prefixes.goal:
        yield split(prefixes)
        prefixes = prefix_model(differs_by_state, seek_goal=False)
    yield (levels := split(prefixes))
    detours, joined = not prize, set[int]()
    if detours and len(levels) > 1:
        yield split(prefixes, detours=True)
    while len(levels) > 2:
        borders = [level.width for level in levels[:-1]]
        for border in borders:
            yield split(prefixes, joined={*joined, border}, detours=detours)
        joined.add(borders[0])
        levels = split(prefixes, joined=joined)


def written_levels(words: Vocabulary, levels: list[Level], *, cut_short: bool) -> Written:
    top = LevelSubroutine(words, levels[-1], levels[-1].targets[0], cut_short)
    entries = level_entries(top)
    sizes = Counter(top.name if entry.function == "root" else entry.function for entry in entries)
    reports = [report_level(words, each.level, sizes[each.name]) for each in reversed(top.with_lower_ones())]
    return Written([*words.digit_features(), *level_definitions(top)], entries, reports)
