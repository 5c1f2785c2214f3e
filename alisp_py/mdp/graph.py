"""What the graph of a decision process decides, whatever its probabilities and rewards.

A policy is *proper* at a node if it ends from there with probability 1, or stops (Bertsekas and Tsitsiklis, 1991).
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, spans
from alisp_py.mdp.decision_process import Mdp


def reachable(graph: sparse.csr_array, sources: Bools) -> Bools:
    """The sources, and all that the graph's edges lead to from them."""
    size = len(sources)
    # SciPy searches from one vertex, so a last one is added that leads to every source.
    heads = np.concatenate([graph.indices, np.flatnonzero(sources)], dtype=np.int32)
    rooted = sparse.csr_array((np.ones(len(heads)), heads, np.append(graph.indptr, len(heads))), (size + 1, size + 1))
    found = np.zeros(size + 1, bool)
    found[csgraph.breadth_first_order(rooted, size, return_predecessors=False)] = True
    return found[:size]


def closed_options(mdp: Mdp, among: Bools, goals: Bools | None = None) -> Bools:
    """The most of these options that lead only to nodes that offer one of them again, or to goals."""
    among = among.copy()
    left = np.bincount(mdp.owner[among], minlength=mdp.size) + (0 if goals is None else goals)
    lost = np.flatnonzero(left == 0)
    if len(lost) and among.any():
        kept = np.flatnonzero(among)
        arrivals = mdp.transitions[kept].T.tocsr()
        while len(lost):
            options = kept[np.unique(arrivals.indices[spans(arrivals.indptr, lost)])]
            options = options[among[options]]
            among[options] = False
            owners, counts = np.unique(mdp.owner[options], return_counts=True)
            left[owners] -= counts
            lost = owners[left[owners] == 0]
    return among


def end_components(mdp: Mdp, among: Bools) -> Bools:
    """Those of the options that can be taken again and again for ever."""
    among = closed_options(mdp, among & ~mdp.ends)
    while among.any():
        component = csgraph.connected_components(mdp.graph(among).tocoo(), connection="strong")[1]
        edges = mdp.transitions.tocoo()
        leaving = np.zeros(len(among), bool)
        leaving[edges.row[component[mdp.owner[edges.row]] != component[edges.col]]] = True
        if not (among & leaving).any():
            break
        among = closed_options(mdp, among & ~leaving)
    return among


def almost_sure_options(mdp: Mdp, goals: Bools) -> Bools:
    """The usable options after which some policy ends, or comes to a goal, with probability 1."""
    among = mdp.usable
    while (hopeless := among & _cut_off(mdp, among, goals)[mdp.owner]).any():
        among = closed_options(mdp, among & ~hopeless, goals)
    return among & ~mdp.risks(~(goals | mdp.offers(among)))


def improper(mdp: Mdp, policy: Ints) -> Bools:
    """The nodes from which a policy neither ends nor stops."""
    return _cut_off(mdp, mdp.marked(policy), policy == NONE)


def make_proper(mdp: Mdp, policy: Ints, among: Bools, *, shortest: bool = False) -> Ints:
    """The policy, changed where it would never end to an option among these that makes progress, if there is one.

    That is the first such option, or with `shortest` the one that is expected to get furthest.
    """
    stuck = improper(mdp, policy)
    if not stuck.any():
        return policy
    distances = _distances(mdp, among, ~stuck)
    scores = -(mdp.transitions @ (distances + 1)) if shortest else np.zeros(len(among))
    progressing = mdp.greedy(scores, _advancing(mdp, among, distances))
    return np.where(stuck & (progressing != NONE), progressing, policy)


def _cut_off(mdp: Mdp, among: Bools, goals: Bools) -> Bools:
    """The nodes from which these options can neither end nor come to a goal."""
    sources = goals | mdp.offers(among & mdp.ends)
    return ~sources if sources.all() else ~reachable(mdp.graph(among).T.tocsr(), sources)


def _distances(mdp: Mdp, among: Bools, goals: Bools) -> Floats:
    """The fewest of these options by which each node may end, or come to a goal."""
    sources = goals | mdp.offers(among & mdp.ends)
    if sources.all() or not sources.any():
        return np.where(sources, 0.0, np.inf)
    backwards = mdp.graph(among).T.tocsr()
    return csgraph.dijkstra(backwards, indices=np.flatnonzero(sources), unweighted=True, min_only=True)


def _advancing(mdp: Mdp, among: Bools, distances: Floats) -> Bools:
    """Those of the options that may end, or lead nearer."""
    starts, nearest = mdp.transitions.indptr, np.full(len(among), np.inf)
    filled = np.diff(starts) > 0
    if filled.any():
        nearest[filled] = np.minimum.reduceat(distances[mdp.transitions.indices], starts[:-1][filled])
    return among & (mdp.ends | (nearest < distances[mdp.owner]))
