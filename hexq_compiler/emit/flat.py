"""Writes one choice among all actions, whose whole values are kept as its external ones."""

from __future__ import annotations

import networkx as nx
import numpy as np

from alisp_py import Entry
from hexq_compiler.emit.report import MOST_DRAWN, LevelReport, Written
from hexq_compiler.emit.vocabulary import Vocabulary, in_words, item, listed
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.variables import StateVariable


def write_flat(optimum: FlatOptimum, reason: str) -> Written:
    model, order = optimum.model, sorted(optimum.model.tracked, key=lambda each: optimum.model.variables[each].declared)
    words = Vocabulary(model.program, model.variables, order)
    variables, columns = words.variables, [model.variables[each].decode(model.values[each]) for each in order]
    features = words.digit_features()
    if features and len(order) == len(model.variables):  # the digits would save nothing
        columns = [(np.array([each.stride for each in variables]) @ columns).tolist()]
        variables, features = [StateVariable("obs", "(obs)", columns[0])], []
    states, names = list(zip(*columns, strict=True)), [variable.name for variable in variables]
    legal = zip(np.argwhere(model.legal).tolist(), optimum.q[model.legal].tolist(), strict=True)
    entries = {Entry("external", "root", 0, (words.action(action),), states[state]): q for (state, action), q in legal}
    actions, items = listed([words.action_name(each) for each in range(model.actions)]), listed([*map(item, variables)])
    root = f"(defun root ()\n((loop (action (choose any {actions})))\n:depends-on {items}))"
    graph, steps = nx.DiGraph(), model.transitions.take(~model.transitions.ended)
    if model.size <= MOST_DRAWN:
        graph.add_nodes_from(states, region=0, exits=[])
        graph.add_edges_from((states[a], states[b]) for a, b in zip(steps.before, steps.after, strict=True) if a != b)
    report = LevelReport(names, model.size, 1, 0, len(entries), model.legal.size, graph)
    definitions = [*features, f";; The whole task: any action, by {in_words(names)}.\n{root}"]
    return Written(definitions, entries, [report], why_flat=reason)
