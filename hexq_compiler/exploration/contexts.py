"""What is worth trying. A *context* is a set of states, such as those with x = 2 and y = 3.

A try in any of its states counts for all, so few steps cover many contexts. They come in stages, the coarsest first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice
from math import ceil, log
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import Bools, Floats, Ints, selection
from hexq_compiler.groups import Groups
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS

MISSED = 0.002  # the chance that an exit fails on all its tries
RARE = 0.4  # the most of the states in which an exception applies: broader ones are covered by pairs


class Partition(NamedTuple):
    """Some states, split into contexts by the values in some columns, and the tries wanted of each action in each."""

    states: Ints
    columns: Sequence[Ints | Bools]
    tries: Floats | float = 1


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
    everywhere = np.arange(model.size)
    yield chain((Partition(everywhere, pair) for pair in _variable_sets(model, 2)), _doubts(model))
    exits = _exit_states(model)
    # The exits of the next level are taken at the exit states of this one, and depend on the next variable.
    yield (Partition(each.states, each.own + each.slower[:1], each.actions) for each in exits)
    if (tries := _tries_to_succeed(model)) > 1:
        yield (Partition(each.states, each.own + each.slower[:1], tries * each.actions) for each in exits)
    # Any other variable may bear on them too, or show that the rule is wrong.
    yield (
        Partition(each.states, [*each.own, other], each.actions)
        for each in exits
        for other in each.faster + each.slower
    )
    yield _coincidences(model)
    # What has been achieved cannot be achieved again, so an exit may show only while the rest is as it began.
    achieved = _achieved(model)
    pairs = map(list, islice(combinations(model.tracked, 2), SETTINGS.most_contexts))
    untouched = ((~np.delete(achieved, pair, axis=0).any(axis=0), pair) for pair in pairs)
    yield (Partition(np.flatnonzero(states), list(model.values[pair])) for states, pair in untouched)
    if (noisy_actions := model.noisy.mean(axis=0) >= SETTINGS.common).any():
        yield (Partition(everywhere, pair, SETTINGS.noisy_tries * noisy_actions) for pair in _variable_sets(model, 2))


def further(model: FlatModel) -> Iterator[Iterable[Partition]]:
    """The stages that fill the time until the policy has settled: more variables at once, and then every state."""
    # A long chain of prerequisites ends at some old place, so places count anew with each achievement.
    everywhere, progress = np.arange(model.size), _achieved(model).sum(axis=0)
    yield (Partition(everywhere, [*pair, progress]) for pair in _variable_sets(model, 2))
    for size in range(3, min(5, len(model.tracked))):
        yield (Partition(everywhere, columns) for columns in _variable_sets(model, size))
    yield [Partition(everywhere, [everywhere])]


def repeated(model: FlatModel) -> Iterator[Iterable[Partition]]:
    """Every state again and again, for what happens only some of the time."""
    everywhere, tries = np.arange(model.size), 1
    while (tries := 2 * tries) < SETTINGS.most_tries:
        yield [Partition(everywhere, [everywhere], tries)]


def _achieved(model: FlatModel) -> Bools:
    """By variable and state: whether it has a value that no start has."""
    return np.array([~np.isin(values, values[model.starts > 0]) for values in model.values])


def _doubts(model: FlatModel) -> Iterator[Partition]:
    """More tries of the steps that surprised the model, and of the rules that noise may have made."""
    states = np.flatnonzero(model.surprising.any(axis=1))
    tries = np.minimum(2 * model.tries[states] + 1, SETTINGS.most_tries if model.noisy.any() else 2)
    yield Partition(states, [np.arange(model.size)], tries * model.surprising[states])
    for rule, action, _ in model.factored.rules():
        if rule.doubtful and rule.tries < SETTINGS.most_tries:
            actions = np.ones(model.actions) if action is None else np.eye(model.actions)[action]
            yield Partition(np.flatnonzero(model.factored.holds(rule, model.values)), [], 2 * rule.tries * actions)


class _ExitStates(NamedTuple):
    """Where a rare exception applies, whatever its `own` variable is, and the actions to try there.

    `faster` and `slower` are the other variables that vary among those states. Each is given by its values.
    """

    states: Ints
    actions: Floats
    own: list[Ints]
    faster: list[Ints]
    slower: list[Ints]


def _exit_states(model: FlatModel) -> list[_ExitStates]:
    """Moves are much the same everywhere, so only the rule's own action and those that seldom act are tried."""
    found: dict[tuple[bytes, int | None], _ExitStates] = {}
    seldom = ~model.moves if not model.moves.all() else model.moves
    for rule, action, variable in model.factored.rules():
        holds = model.factored.holds(rule, model.values, besides=variable)
        if 0 < holds.mean() <= RARE:
            if (key := (holds.tobytes(), variable)) not in found:
                own = model.factored.count if variable is None else variable
                varying = [each for each in model.tracked if np.ptp(model.values[each][holds])]
                groups = {own}.intersection(varying), [v for v in varying if v < own], [v for v in varying if v > own]
                columns = ([model.values[each] for each in group] for group in groups)
                found[key] = _ExitStates(np.flatnonzero(holds), seldom.astype(float), *columns)
            found[key].actions[slice(None) if action is None else action] = 1
    return list(found.values())


def _tries_to_succeed(model: FlatModel) -> int:
    """Enough that an action which fails as often as the known ones do is seldom taken for one that does nothing."""
    steps = model.transitions
    is_noisy = model.noisy[steps.before, steps.action]
    failures = steps.weight[is_noisy & (steps.before == steps.after) & ~steps.ended & ~model.moves[steps.action]]
    return (
        min(ceil(log(MISSED) / log(min(np.median(failures), 1 - MISSED))), SETTINGS.noisy_tries) if len(failures) else 1
    )


def _coincidences(model: FlatModel) -> Iterator[Partition]:
    """Each action where several of its rare exceptions apply at once, since one of them may shut out another."""
    applying: list[list[Bools]] = [[] for _ in range(model.actions)]
    for rule, action, _ in model.factored.rules():
        if action is not None and 0 < (holds := model.factored.holds(rule, model.values)).mean() <= RARE / 4:
            applying[action].append(holds)
    for tries, rules in zip(np.eye(model.actions), applying, strict=True):
        yield Partition(np.flatnonzero(np.sum(rules, axis=0) > 1), rules, tries)


def _variable_sets(model: FlatModel, size: int) -> Iterator[Sequence[Ints]]:
    """Those of the fastest variables come first."""
    columns = [model.values[variable] for variable in model.tracked]
    return islice(combinations(columns, min(size, len(columns))), SETTINGS.most_contexts)
