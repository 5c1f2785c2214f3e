"""What is worth trying. A *context* is a set of states, such as those with x = 2 and y = 3.

A try in any of its states counts for all, so few steps cover many contexts. They come in stages, the coarsest first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alisp_py.mdp.arrays import Bools, Ints, selection
from hexq_compiler.groups import Groups, grouped
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS


class Contexts(NamedTuple):
    """Some states, split by the values of some variables, and the tries that are wanted of each action in each part."""

    states: Ints
    variables: Sequence[int]
    tries: NDArray[Any] | int = 1


class Needs(NamedTuple):
    """The tries still needed, by context and action. State s is in `contexts[first[s]:first[s + 1]]`."""

    first: Ints
    contexts: Ints
    tries: Ints


def needs_of(model: FlatModel, stage: Iterable[Contexts]) -> Needs:
    members, contexts, needs, count = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros((0, model.actions))], 0
    for states, variables, tries in stage:
        groups = Groups(np.zeros_like(states), *(model.values[each][states] for each in variables))
        made = selection(groups.numbers, states, (len(groups), model.size)) @ model.tries
        needed = np.maximum(tries - made, 0)
        is_open = needed.any(axis=1)
        rows = is_open[groups.numbers]
        members.append(states[rows])
        contexts.append(count + np.cumsum(is_open)[groups.numbers[rows]] - 1)
        needs.append(needed[is_open])
        count += len(needs[-1])
    membership = selection(np.concatenate(members), np.concatenate(contexts), (model.size, count))
    return Needs(membership.indptr.astype(int), membership.indices.astype(int), np.vstack(needs).astype(int))


def sweeps(model: FlatModel) -> Iterator[Iterable[Contexts]]:
    """The first stages, which look for new exits and larger prizes. A known way to win is no reason to skip them."""
    yield (Contexts(np.arange(model.size), pair) for pair in _variable_sets(model.tracked, 2))
    # The next link in a chain of prerequisites shows only once the others are held.
    seldom, achieved = _seldom(model), _achieved(model)
    held = [each for each in _slow(model) if achieved[each].any()]
    frontier, places = _maximal(achieved[held]), [[*pair, *held] for pair in _variable_sets(_fast(model), 2)]
    yield (Contexts(frontier, each, seldom) for each in places)
    yield _prizes(model)
    # One try is too few if exits are known to fail, or if a variable that has never changed hints at a missed one.
    if model.noisy[:, ~model.moves].any() or 1 in model.factored.sizes:
        yield (Contexts(frontier, each, SETTINGS.noisy_tries * seldom) for each in places)


def essential(model: FlatModel) -> Iterator[Iterable[Contexts]]:
    """The other stages that must be tried before discovery may stop."""
    everywhere, pairs, exits = np.arange(model.size), _variable_sets(model.tracked, 2), _exit_states(model)
    seldom = _seldom(model)
    # The exits of the next level are taken at the exit states of this one, and depend on the next variable.
    yield (Contexts(each.states, each.nearest, each.own | seldom) for each in exits)
    # Any other variable may bear on them too, or show that the rule is wrong.
    yield (Contexts(each.states, [*each.nearest[:1], one], each.own | seldom) for each in exits for one in each.varying)
    yield near_rules(model)
    # What has been achieved cannot be achieved again, so an exit may show only while the rest is as it began.
    achieved = _achieved(model)
    yield (Contexts(np.flatnonzero(~np.delete(achieved, pair, axis=0).any(axis=0)), pair) for pair in pairs)
    # No generalisation is needed where every state can be tried.
    if model.size * seldom.sum() <= SETTINGS.few_pairs:
        yield [Contexts(everywhere, model.tracked, seldom)]
    # An action that sometimes fails has to be repeated.
    if model.noisy[:, seldom].any():
        yield (Contexts(each.states, each.nearest, SETTINGS.exit_tries * (each.promising & seldom)) for each in exits)
    if (noisy := model.noisy.mean(axis=0) >= SETTINGS.common).any():
        yield (Contexts(everywhere, pair, SETTINGS.noisy_tries * noisy) for pair in pairs)


def further(model: FlatModel, *, repeats: bool) -> Iterator[Iterable[Contexts]]:
    """The stages that fill a round: more variables at once, then every state, and with `repeats` again and again."""
    everywhere, tries = np.arange(model.size), 1
    for size in range(3, min(5, len(model.tracked))):
        yield (Contexts(everywhere, each) for each in _variable_sets(model.tracked, size))
    while tries < (SETTINGS.most_tries if repeats else 2):
        yield [Contexts(everywhere, model.tracked, tries)]
        tries *= 2


def retests(model: FlatModel) -> Iterator[Contexts]:
    """More tries of the steps that surprised the model, and of the rules that noise may have made."""
    states = np.flatnonzero(model.surprising.any(axis=1))
    tries = np.minimum(2 * model.tries[states] + 1, SETTINGS.most_tries if model.noisy.any() else 2)
    yield Contexts(states, model.tracked, tries * model.surprising[states])
    for rule, actions, _ in model.factored.rules():
        if rule.is_tentative and rule.tries < SETTINGS.most_tries:
            yield Contexts(np.flatnonzero(model.factored.holds(rule, model.values)), [], 2 * rule.tries * actions)


def assumed_exits(model: FlatModel, policy: Ints) -> Iterator[Contexts]:
    """The policy's rare actions, under each combination of the variable that they change and the faster ones.

    Noise can leave a rule too general, and a best policy seeks out the short cuts that this seems to open.
    """
    steps = model.transitions
    taken = (policy[steps.before] == steps.action) & ~model.moves[steps.action] & ~steps.ended
    for count, variable in enumerate(model.tracked, 1):
        exits = model.by_pair(steps, taken & steps.changes(variable))
        for states, tries in zip(exits.T, np.eye(model.actions), strict=True):
            yield Contexts(np.flatnonzero(states), model.tracked[:count], tries)


def _seldom(model: FlatModel) -> Bools:
    """The actions that may be exits. Moves are much the same everywhere, so they count only if there is no other."""
    return ~model.moves | model.moves.all()


def _fast(model: FlatModel) -> list[int]:
    """The variables that moves change, such as the position."""
    return [each for each in model.tracked if model.common_changes[each].any()]


def _slow(model: FlatModel) -> list[int]:
    """The variables that change, but only by an exception, such as what is carried."""
    changing = set().union(*model.factored.effects)
    return [each for each in model.tracked if each in changing and not model.common_changes[each].any()]


def _achieved(model: FlatModel) -> Bools:
    """By variable and state: whether it has a value with which no episode begins."""
    return np.array([~np.isin(values, values[model.may_start]) for values in model.values])


def _maximal(achieved: Bools) -> Ints:
    """The states that have achieved most: no other has all that they have and more."""
    groups = grouped(achieved)
    sets, is_maximal = achieved[:, groups.firsts], np.zeros(len(groups), bool)
    for each in np.argsort(-sets.sum(axis=0)):
        is_maximal[each] = not sets[:, is_maximal][sets[:, each]].all(axis=0).any()
    return np.flatnonzero(is_maximal[groups.numbers])


def _prizes(model: FlatModel) -> Iterator[Contexts]:
    """Each prize under every combination of the slow variables, as it may depend on all that was gathered.

    In noise any ending may hide one.
    """
    steps, variables = model.transitions, [*_fast(model)[:2], *_slow(model)]
    is_prize = model.wins | (steps.reward > 0) | (steps.ended & (model.reward_tries > 1))
    pays = model.by_pair(steps, steps.weight * is_prize) >= SETTINGS.likely
    for states, tries in zip(pays.T, model.reward_tries * np.eye(model.actions), strict=True):
        yield Contexts(np.flatnonzero(states), variables, tries)


class _ExitStates(NamedTuple):
    """Where the faster variables are as a rare exception needs them, and the `own` actions of such rules.

    `nearest` is the exception's own variable and the next one, of those that are `varying` among these states.
    The `promising` actions change one of those two somewhere, or nothing so far.
    """

    states: Ints
    own: Bools
    promising: Bools
    nearest: list[int]
    varying: list[int]


def _exit_states(model: FlatModel) -> list[_ExitStates]:
    found: dict[tuple[bytes, int], _ExitStates] = {}
    for rule, actions, variable in model.factored.rules():
        slower = range(variable, model.factored.count)
        if 0 < (holds := model.factored.holds(rule, model.values, slower)).mean() <= SETTINGS.rare_rule:
            if (key := (holds.tobytes(), variable)) not in found:
                varying = [each for each in model.tracked if np.ptp(model.values[each][holds])]
                nearest = [variable, *(each for each in varying if each > variable)][:2]
                promising = np.array([not each or bool(each.keys() & nearest) for each in model.factored.effects])
                nearest = [each for each in nearest if each in varying]
                found[key] = _ExitStates(np.flatnonzero(holds), np.zeros_like(actions), promising, nearest, varying)
            found[key].own[actions] = True
    return list(found.values())


def near_rules(model: FlatModel) -> Iterator[Contexts]:
    """Each rare exception without one of its tests, as it may be too narrow, and with another that may shut it out."""
    factored, rare, slow = model.factored, [], _slow(model)
    for rule, actions, own in factored.rules():
        holds = factored.holds(rule, model.values)
        if 0 < holds.mean() <= SETTINGS.minor and not model.moves[actions].all():
            rare.append((holds, actions))
            for variable in factored.tested(rule.tests):
                # A test of another slow variable makes an exit, and may be there only because a try failed.
                is_doubtful = len(rule.outcomes) > 1 and (variable > own or (variable < own and variable in slow))
                tries = actions * (SETTINGS.noisy_tries if is_doubtful else 1)
                yield Contexts(np.flatnonzero(factored.holds(rule, model.values, [variable])), [variable], tries)
    for (holds, actions), (other, others) in combinations(rare, 2):
        if (actions & others).any() and (holds & other).any():
            yield Contexts(np.flatnonzero(holds & other), [], actions & others)


def _variable_sets(variables: Sequence[int], size: int) -> list[tuple[int, ...]]:
    """Those of the fastest variables come first."""
    return list(islice(combinations(variables, min(size, len(variables))), SETTINGS.most_contexts))
