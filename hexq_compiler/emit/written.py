"""Each shape of program in full: its definitions, its policy's entries, and its levels for the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import networkx as nx
import numpy as np

from alisp_py import Entry
from alisp_py.mdp.arrays import NONE
from hexq_compiler.emit.drawing import MOST_STATES
from hexq_compiler.emit.level_subroutines import LevelSubroutine
from hexq_compiler.emit.level_tables import level_entries
from hexq_compiler.emit.level_text import level_definitions
from hexq_compiler.emit.report import LevelReport, report_level
from hexq_compiler.emit.subgoal_text import SubgoalWriter
from hexq_compiler.emit.vocabulary import Vocabulary, in_words, item, listed
from hexq_compiler.exits import PrefixModel
from hexq_compiler.levels import stacked
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.stationarity import differs_by_state, never_differs
from hexq_compiler.subgoals.subroutines import Arrangements, Walk
from hexq_compiler.variables import Variable


class Written(NamedTuple):
    """A program's definitions, its policy's entries, and its levels for the report."""

    definitions: list[str]
    entries: dict[Entry, float]
    levels: list[LevelReport]
    subgoals: Sequence[str] = ()


def words_for(model: FlatModel, order: list[int]) -> Vocabulary:
    return Vocabulary(model.program, [model.variables[each] for each in order])


def written_flat(optimum: FlatOptimum) -> Written:
    """One choice among all actions, whose whole values are kept as its external ones."""
    model, order = optimum.model, sorted(optimum.model.tracked, key=lambda each: optimum.model.variables[each].position)
    words = words_for(model, order)
    variables, columns = words.variables, [model.variables[each].decode(model.values[each]) for each in order]
    features = words.digit_features()
    if features and len(order) == len(model.variables):  # the digits would save nothing
        columns = [(np.array([each.stride for each in variables]) @ columns).tolist()]
        variables, features = [Variable("obs", "(obs)", columns[0])], []
    states, names = list(zip(*columns, strict=True)), [variable.name for variable in variables]
    legal = zip(np.argwhere(model.legal).tolist(), optimum.q[model.legal].tolist(), strict=True)
    entries = {Entry("external", "root", 0, (words.action(action),), states[state]): q for (state, action), q in legal}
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


def written_subgoals(writer: SubgoalWriter, arrangements: Arrangements) -> Written:
    """The report has the position as its lowest level, then the subgoals' variables by their causal depth."""
    model, navigation, depths = arrangements.model, arrangements.navigation, arrangements.depths()
    tiers = dict.fromkeys(model.tracked, len(depths)) | dict.fromkeys(navigation.position, NONE)
    for subgoal, depth in depths.items():
        if subgoal.values:
            tiers[subgoal.variable] = min(depth, tiers[subgoal.variable])
    kept = [each for each in model.tracked if each not in navigation.resources]
    layers = {tier: [each for each in kept if tiers[each] == tier] for tier in sorted({tiers[each] for each in kept})}
    order = [each for layer in layers.values() for each in layer]

    # A move's use of a resource makes no exit, but whatever else changes one is an exit as an ending is.
    steps = model.transitions.take(navigation.supplied[model.transitions.before])
    for resource in navigation.resources:
        steps = steps._replace(ended=steps.ended | (steps.changes(resource) & ~np.isin(steps.action, navigation.moves)))
    drifts = differs_by_state if navigation.enablers else never_differs
    prefixes = PrefixModel(steps.over(order), np.flatnonzero(model.may_start), model.actions, drifts, seek_goal=False)
    levels = stacked(prefixes, accumulate(map(len, layers.values())), prize=1)

    entries, sizes = dict(writer.entries()), Counter[int]()
    counts = Counter(entry.function for entry in entries)
    for each, name in writer.names.items():
        tier = (
            NONE if isinstance(each, Walk) else tiers.get(each.subgoal.variable if each.subgoal else NONE, len(depths))
        )
        sizes[min(sum(other < tier for other in layers), len(layers) - 1)] += counts[name]
    reports = [report_level(words_for(model, order), level, sizes[index]) for index, level in enumerate(levels)]
    names = [name for each, name in writer.names.items() if each.subgoal]
    resources = [writer.variables[each].name for each in navigation.resources]
    reports[-1] = replace(reports[-1], variables=reports[-1].variables + resources)
    return Written([*words_for(model, model.tracked).digit_features(), *writer.definitions()], entries, reports, names)


def written_levels(top: LevelSubroutine) -> Written:
    words, entries = top.words, level_entries(top)
    sizes = Counter(top.name if entry.function == "root" else entry.function for entry in entries)
    reports = [report_level(words, each.level, sizes[each.name]) for each in reversed(top.with_lower_ones())]
    return Written([*words.digit_features(), *level_definitions(top)], entries, reports)
