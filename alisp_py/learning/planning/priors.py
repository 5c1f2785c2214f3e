"""Values from elsewhere, which stand in for counts until there are enough. They may be of another world."""

from __future__ import annotations

import numpy as np

from alisp_py.joint.schemes import EXTERNAL
from alisp_py.learning.graph import Graph
from alisp_py.learning.hyperparameters import ModelBased
from alisp_py.learning.kernel.layout import NOWHERE, START, Records
from alisp_py.learning.planning.slots import entries_of


def drop_outgrown(graph: Graph, samples: Records, settings: ModelBased) -> bool:
    """Lets such values give way throughout each table that has enough samples on average. Says whether any did.

    Otherwise the few entries that are seldom visited would keep a better way from being seen. `samples` has each
    entry's own.
    """
    counts = graph.used("entries")["count"]
    if not (is_prior := (samples >= settings.fewest_samples) & (samples < counts)).any():
        return False
    tables = graph.names["table"][: len(counts)]
    is_prior &= (np.bincount(tables, samples) >= settings.enough_samples * np.bincount(tables))[tables]
    counts[is_prior] = samples[is_prior]
    return bool(is_prior.any())


def drop_contradicted(graph: Graph, samples: Records, power: float, settings: ModelBased) -> bool:
    """Forgets all such values if the experience contradicts them, and says whether it did.

    If the values are right, each action's TD errors have mean zero, so the mean squares between actions and within
    them are alike, as in an analysis of variance.
    """
    entries, slots = graph.used("entries"), graph.used("slots")
    is_prior = samples < entries["count"]
    if not is_prior.any():
        return False
    edges, values, targets = _tested_edges(graph, is_prior, power)
    numbers, first, slot = np.unique(edges["slot"], return_index=True, return_inverse=True)
    counts, rewards = slots["weight"][numbers], slots["rewards"][numbers]
    means = np.bincount(slot, edges["weight"] * targets, len(numbers)) / counts
    squares = np.bincount(slot, edges["weight"] * (targets - means[slot]) ** 2, len(numbers))
    within = (squares + slots["squared_rewards"][numbers] - rewards**2 / counts) / (counts - 1)
    # An error within a plan's own margin is none.
    errors, margins = rewards / counts + means - values[first], settings.growth * values[first]
    between = counts * (errors**2 - margins**2).clip(0)
    if counts.sum() < settings.trusted_visits or between.sum() <= settings.contradiction * max(within.sum(), 0):
        return False
    entries["count"][is_prior] = entries["visits"][is_prior] = samples[is_prior]
    entries["value"][is_prior] = 0
    return True


def _tested_edges(graph: Graph, is_prior: Records, power: float) -> tuple[Records, Records, Records]:
    """The edges of actions that rest on a prior and have been repeated, with the values before and after each."""
    situations, edges = graph.used("situations"), graph.used("edges")
    edges = edges[(edges["slot"] != START) & (graph.slots["samples"][edges["slot"]] > 1)]
    parts = entries_of(graph, edges["slot"])
    tested = (graph.slots["callee"][edges["slot"]] == 0) & is_prior[parts].any(axis=1)
    edges, parts = edges[tested], parts[tested]
    after = situations[edges["successor"]]
    onward = np.where(parts[:, EXTERNAL] == NOWHERE, after["inside"], after["total"])
    return edges, graph.entries["value"][parts].sum(axis=1), edges["discount"] ** power * onward
