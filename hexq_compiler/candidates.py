"""The programs that a model suggests, each with its value on that model: subgoals, HEXQ's levels, and flat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.decision_process import NEARLY_ONE
from hexq_compiler.emit.subgoal_text import SubgoalWriter
from hexq_compiler.emit.written import Written, words_for, written_flat, written_levels, written_subgoals
from hexq_compiler.exits import PrefixModel
from hexq_compiler.levels import Level, decompose, is_complete
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.ordering import count_changes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.stationarity import differs_by_state
from hexq_compiler.sub_mdps import solve_levels
from hexq_compiler.subgoals.effects import Navigation, Subgoal, find_subgoals
from hexq_compiler.subgoals.options import TooLarge
from hexq_compiler.subgoals.subroutines import Arrangements
from hexq_compiler.subgoals.tables import Solver
from hexq_compiler.transitions import as_states


class Candidate(NamedTuple):
    """`sizes` counts its values by part. Only the one that is chosen is written out."""

    shape: str
    value: float
    sizes: Counter[str]
    write: Callable[[], Written]


def flat_candidate(optimum: FlatOptimum) -> Candidate:
    return Candidate(
        "flat", optimum.value, Counter(external=int(optimum.model.legal.sum())), partial(written_flat, optimum)
    )


def subgoal_candidates(optimum: FlatOptimum, *, cut_short: bool) -> Iterator[Candidate]:
    """With the moves as a means to subgoals, and then with every change as one, as for switches that enable others."""
    model, found = optimum.model, Navigation.of(optimum.model)
    navigations = [found._replace(enablers=[])] if 0 < len(found.position) < len(model.tracked) else []
    navigations += [found] if navigations and found.enablers else []
    for navigation in [*navigations, Navigation.none(model)]:
        subgoals = find_subgoals(optimum, navigation)
        if not subgoals or (not navigation.position and _spells_route(subgoals, model)):
            continue
        arrangements = Arrangements(model, navigation, subgoals, cut_short=cut_short)
        solver = Solver(optimum, navigation)
        for root in arrangements:
            with suppress(TooLarge):
                value, solutions = solver.solve(root)
                sizes = Counter[str]()
                for table in (table for solution in solutions.values() for table in solution.tables):
                    sizes[table.part] += len(table.values)
                writer = SubgoalWriter(words_for(model, list(range(len(model.variables)))), navigation, solutions)
                yield Candidate("subgoals", value, sizes, partial(written_subgoals, writer, arrangements))


def _spells_route(subgoals: list[Subgoal], model: FlatModel) -> bool:
    """Whether some variable but a flag is taken from value to value, which with no walk is just one way through."""
    counts = Counter(each.variable for each in subgoals for _ in each.values)
    return any(count > 1 and model.factored.sizes[variable] > 2 for variable, count in counts.items())


def level_candidates(optimum: FlatOptimum, most_values: float, *, cut_short: bool) -> Iterator[Candidate]:
    """From the simplest to read to the most cautious."""
    model, discount = optimum.model, optimum.model.factored.experience.world.program.discount
    if optimum.discount != min(discount, NEARLY_ONE):
        return  # a subroutine's tables could not say how long it takes
    if model.factored.is_cut_off:
        return  # what has no short rules has no few exits either
    order = [
        model.tracked[each] for each in count_changes(model.transitions.over(model.tracked), evenly=True).fastest_first
    ]
    words, starts = words_for(model, order), np.flatnonzero(model.starts)
    states = as_states(model.values[order][:, starts])
    decompositions = _decompositions(model, order, 0 if model.steps_cost else optimum.prize)
    for levels in islice(decompositions, SETTINGS.most_decompositions):
        if len(levels) > 1 and is_complete(levels) and sum(level.full_table for level in levels) <= most_values:
            solve_levels(levels, discount)
            top = levels[-1]
            values = [next(iter(top.values(state, top.values_below(state)).values())).reward for state in states]
            value, write = (
                float(model.starts[starts] @ values),
                partial(written_levels, words, levels, cut_short=cut_short),
            )
            # Values are counted by writing them out, which is not worth it for a hierarchy that is no good.
            entries = write().entries if optimum.loss(value) <= SETTINGS.delay else {}
            yield Candidate("levels", value, Counter(entry.part for entry in entries), write)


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
