"""What is worth trying. A *context* is a set of states, such as those with x = 2 and y = 3.

A try in any of its states counts for all, so few steps cover many contexts. They come in stages, the coarsest first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, product
from math import ceil, log
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import Bools, Floats, Ints, selection
from hexq_compiler.groups import Groups
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS


class Partition(NamedTuple):
    """Some states, split into contexts by the values in some columns, and the tries wanted of each action in each."""

    states: Ints
    columns: Sequence[Ints | Bools]
    tries: Floats | Ints | Bools | float = 1


class Shortfall(NamedTuple):
    """The tries still needed, by context and action. State s is in `contexts[first[s]:first[s + 1]]`."""

    first: Ints
    contexts: Ints
    needed: Ints


def shortfall(model: FlatModel, partitions: Iterable[Partition]) -> Shortfall:
    members, contexts, needs, count = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros((0, model.actions))], 0
    for states, columns, tries in partitions:
        groups = Groups(np.zeros_like(states), *(column[states] for column in columns))
        made = selection(groups.numbers, states, (len(groups), model.size)) @ model.tries
        needed = np.maximum(tries - made, 0)
        is_open = needed.any(axis=1)
        rows = is_open[groups.numbers]
        members.append(states[rows])
        contexts.append(count + np.cumsum(is_open)[groups.numbers[rows]] - 1)
        needs.append(needed[is_open])
        count += len(needs[-1])
    membership = selection(np.concatenate(members), np.concatenate(contexts), (model.size, count))
    return Shortfall(membership.indptr.astype(int), membership.indices.astype(int), np.vstack(needs).astype(int))


def essential(model: FlatModel) -> Iterator[Iterable[Partition]]:
    """The stages that must be tried before discovery may stop."""
    everywhere, exits = np.arange(model.size), _exit_states(model)
    yield (Partition(everywhere, pair) for pair in _variable_sets(model, 2))
    # The exits of the next level are taken at the exit states of this one, and depend on the next variable.
    yield (Partition(each.states, each.nearest, each.actions) for each in exits)
    # Any other variable may bear on them too, or show that the rule is wrong.
    yield (Partition(each.states, [each.nearest[0], one], each.actions) for each in exits for one in each.varying)
    yield _confirmations(model)
    if (tries := _tries_to_succeed(model)) > 1:
        yield (Partition(each.states, each.nearest, tries * each.promising) for each in exits)
        yield _near_misses(model, tries)
    # What has been achieved cannot be achieved again, so an exit may show only while the rest is as it began.
    achieved = np.array([~np.isin(values, values[model.may_start]) for values in model.values])
    pairs = map(list, islice(combinations(model.tracked, 2), SETTINGS.most_contexts))
    untouched = ((~np.delete(achieved, pair, axis=0).any(axis=0), pair) for pair in pairs)
    yield (Partition(np.flatnonzero(states), list(model.values[pair])) for states, pair in untouched)
    if (noisy_actions := model.noisy.mean(axis=0) >= SETTINGS.common).any():
        yield (Partition(everywhere, pair, SETTINGS.noisy_tries * noisy_actions) for pair in _variable_sets(model, 2))


def further(model: FlatModel, *, repeats: bool) -> Iterator[Iterable[Partition]]:
    """The stages that fill a round: more variables at once, then every state, and with `repeats` again and again."""
    everywhere, tries = np.arange(model.size), 1
    for size in range(3, min(5, len(model.tracked))):
        yield (Partition(everywhere, columns) for columns in _variable_sets(model, size))
    while tries < (SETTINGS.most_tries if repeats else 2):
        yield [Partition(everywhere, [everywhere], tries)]
        tries *= 2


def doubts(model: FlatModel) -> Iterator[Partition]:
    """More tries of the steps that surprised the model, and of the rules that noise may have made."""
    states = np.flatnonzero(model.surprising.any(axis=1))
    tries = np.minimum(2 * model.tries[states] + 1, SETTINGS.most_tries if model.noisy.any() else 2)
    yield Partition(states, [np.arange(model.size)], tries * model.surprising[states])
    for rule, action, _ in model.factored.rules():
        if rule.doubtful and rule.tries < SETTINGS.most_tries:
            actions = np.ones(model.actions) if action is None else np.eye(model.actions)[action]
            yield Partition(np.flatnonzero(model.factored.holds(rule, model.values)), [], 2 * rule.tries * actions)


def assumed_exits(model: FlatModel, policy: Ints) -> Iterator[Partition]:
    """The policy's rare actions, under each combination of the variable that they change and the faster ones.

    Noise can leave a rule too general, and a best policy seeks out the short cuts that this seems to open.
    """
    steps = model.transitions
    taken = (policy[steps.before] == steps.action) & ~model.moves[steps.action] & ~steps.ended
    for count, variable in enumerate(model.tracked, 1):
        exits = taken & steps.changes(variable)
        for action in np.unique(steps.action[exits]):
            states = np.unique(steps.before[exits & (steps.action == action)])
            yield Partition(states, list(model.values[model.tracked[:count]]), np.eye(model.actions)[action])


class _ExitStates(NamedTuple):
    """Where the faster variables are as a rare exception needs them, and the actions to try there.

    `nearest` has the values of the exception's own variable and of the next one, and `varying` those of all that vary
    among these states. The `promising` actions are those that change one of the nearest, or nothing so far.
    """

    states: Ints
    actions: Bools
    promising: Bools
    nearest: list[Ints]
    varying: list[Ints]


def _exit_states(model: FlatModel) -> list[_ExitStates]:
    """Moves are much the same everywhere, so only the rule's own action and those that seldom act are tried."""
    found: dict[tuple[bytes, int], _ExitStates] = {}
    seldom, factored = ~model.moves if not model.moves.all() else model.moves, model.factored
    values = [*model.values, np.zeros(model.size, int)]  # an ending or a reward counts as a last variable
    for rule, action, variable in factored.rules():
        own = factored.count if variable is None else variable
        if 0 < (holds := factored.holds(rule, model.values, below=own)).mean() <= SETTINGS.rare_rule:
            if (key := (holds.tobytes(), own)) not in found:
                varying = [each for each in model.tracked if np.ptp(values[each][holds])]
                nearest = [own, *(each for each in varying if each > own)][:2]
                promising = seldom & [not effects or bool(effects.keys() & nearest) for effects in factored.effects]
                columns = ([values[each] for each in group] for group in (nearest, varying))
                found[key] = _ExitStates(np.flatnonzero(holds), seldom.copy(), promising, *columns)
            for actions in found[key].actions, found[key].promising:
                actions[slice(None) if action is None else action] = True
    return list(found.values())


def _tries_to_succeed(model: FlatModel) -> int:
    """Enough that an action which fails as often as the known ones do is seldom taken for one that does nothing."""
    steps = model.transitions
    fails = model.noisy[steps.before, steps.action] & (steps.before == steps.after) & ~steps.ended
    if not len(chances := steps.weight[fails & ~model.moves[steps.action]]):
        return 1
    return min(ceil(log(SETTINGS.missed) / log(min(np.median(chances), 1 - SETTINGS.missed))), SETTINGS.noisy_tries)


def _confirmations(model: FlatModel) -> Iterator[Partition]:
    """Each rare exception under every value that it allows, as it may be too general.

    Then each action where several of its exceptions apply at once, since one of them may shut out another.
    """
    applying: list[list[Bools]] = [[] for _ in range(model.actions)]
    for rule, action, _ in model.factored.rules():
        if action is not None and 0 < (holds := model.factored.holds(rule, model.values)).mean() <= SETTINGS.minor:
            applying[action].append(holds)
    for tries, rules in zip(np.eye(model.actions), applying, strict=True):
        for states in map(np.flatnonzero, rules):
            yield from (Partition(states, [values], tries) for values in model.values if np.ptp(values[states]))
        yield Partition(np.flatnonzero(np.sum(rules, axis=0) > 1), rules, tries)


def _near_misses(model: FlatModel, tries: int) -> Iterator[Partition]:
    """Each rare exception at other values of a resource, which a few unlucky tries may have ruled out."""
    factored, resources = model.factored, np.flatnonzero(model.common_changes[:, model.moves].all(axis=1))
    for (rule, action, _), resource in product(factored.rules(), resources):
        holds = factored.holds(rule, model.values)
        if action is not None and not model.moves[action] and 0 < holds.mean() <= SETTINGS.minor:
            wider = rule._replace(tests=tuple(each for each in rule.tests if each.column % factored.count != resource))
            misses = np.flatnonzero(factored.holds(wider, model.values) & ~holds)
            yield Partition(misses, [model.values[resource]], tries * np.eye(model.actions)[action])


def _variable_sets(model: FlatModel, size: int) -> Iterator[Sequence[Ints]]:
    """Those of the fastest variables come first."""
    columns = [model.values[variable] for variable in model.tracked]
    return islice(combinations(columns, min(size, len(columns))), SETTINGS.most_contexts)
