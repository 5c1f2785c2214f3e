"""The Markov chain that the greedy policy makes of the joint process, for its exact value.

Stacks, places and joint states are numbered in one list of nodes, each made from an earlier node and a
number: a stack from its rest and its pending call, a place from a stack and a frame, and a joint state
from a place and a state.
"""

from __future__ import annotations

from alisp_py.learning.kernel.hash_table import key_of, place_of
from alisp_py.learning.kernel.jit import compiled, inlined
from alisp_py.learning.kernel.layout import CHAIN_FULL, DECIDING, DONE, NEED_OUTCOMES, NONE, Core, GreedyChain
from alisp_py.learning.kernel.loop import FIRST_FRAME, decide, is_fetched, move_of
from alisp_py.learning.kernel.tables import values_changed

STACK, PLACE, JOINT = 1, 2, 3


@compiled
def _node(chain: GreedyChain, kind: int, parent: int, number: int) -> int:
    key, progress = key_of(kind, parent, number), chain.progress[0]
    link = place_of(chain.links, key)
    if not link.key:
        link.key, link.value = key, progress.nodes
        node = chain.nodes[progress.nodes]
        node.kind, node.parent, node.number = kind, parent, number
        node.depth = 0 if parent == NONE else chain.nodes[parent].depth
        node.depth += kind == STACK
        progress.nodes += 1
    return link.value


@inlined
def unroll(core: Core, chain: GreedyChain) -> int:
    """Goes on until every joint state has its transitions, or a request. The first joint states are the starts."""
    progress, core.cursor[0].phase = chain.progress[0], DECIDING
    values_changed(core)
    if not progress.nodes:
        place = _node(chain, PLACE, NONE, FIRST_FRAME)
        for start in range(core.cursor[0].starts):
            _node(chain, JOINT, place, core.outcomes[start].state)
    while progress.done < progress.nodes:
        node = chain.nodes[progress.done]
        if node.kind == JOINT:
            _stand_at(core, chain, progress.done)
            request = decide(core)
            if request == DONE:
                request = _add_transitions(core, chain, progress.done)
            if request != DONE:
                return request
        progress.done += 1
    return DONE


@compiled
def _stand_at(core: Core, chain: GreedyChain, joint: int) -> None:
    cursor, place = core.cursor[0], chain.nodes[chain.nodes[joint].parent]
    cursor.state, cursor.frame, cursor.depth = chain.nodes[joint].number, place.number, place.depth
    core.stack[place.depth].under_way, stack = False, place.parent
    for depth in range(place.depth - 1, -1, -1):
        core.stack[depth].under_way, core.stack[depth].pending = False, chain.nodes[stack].number
        stack = chain.nodes[stack].parent


@compiled
def _add_transitions(core: Core, chain: GreedyChain, joint: int) -> int:
    cursor, progress = core.cursor[0], chain.progress[0]
    option = core.options[core.stack[cursor.depth].option]
    if not is_fetched(core, option.action):
        return NEED_OUTCOMES
    move = move_of(core, option.action)
    lacks_nodes = progress.nodes + cursor.depth + move.count + 1 > len(chain.nodes)
    if lacks_nodes or progress.transitions + move.count > len(chain.transitions):
        return CHAIN_FULL
    stack = NONE
    for depth in range(0 if cursor.hierarchical_greedy else cursor.depth):
        stack = _node(chain, STACK, stack, core.stack[depth].pending)
    place = _node(chain, PLACE, stack, FIRST_FRAME if cursor.hierarchical_greedy else option.onward)
    below = 0.0
    for at in range(move.first, move.first + move.count):
        outcome = core.outcomes[at]
        chance, below = outcome.threshold - below, outcome.threshold
        chain.nodes[joint].reward += chance * outcome.reward
        if not outcome.ending:
            edge = chain.transitions[progress.transitions]
            edge.source, edge.target, edge.chance = joint, _node(chain, JOINT, place, outcome.state), chance
            progress.transitions += 1
    return DONE
