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
from hexq_compiler.emit.level_subroutines import LevelSubroutine
from hexq_compiler.emit.level_tables import level_entries
from hexq_compiler.emit.level_text import level_definitions
from hexq_compiler.emit.subgoal_text import SubgoalWriter
from hexq_compiler.emit.vocabulary import Vocabulary
from hexq_compiler.emit.written import Written, words_for, written_flat, written_levels, written_subgoals
from hexq_compiler.exits import PrefixModel
from hexq_compiler.levels import Level, decompose, is_complete
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.ordering import count_changes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.stationarity import differs_by_state
from hexq_compiler.sub_mdps import is_safe, solve_levels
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


def subgoal_candidates(optimum: FlatOptimum, most_values: Callable[[], float], cut_short: bool) -> Iterator[Candidate]:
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
                value, solutions = solver.solve(root, most_values())
                sizes = Counter[str]()
                for table in (table for solution in solutions.values() for table in solution.tables):
                    sizes[table.part] += len(table.values)
                writer = SubgoalWriter(Vocabulary(model.program, model.variables), navigation, solutions)
                yield Candidate("subgoals", value, sizes, partial(written_subgoals, writer, arrangements))


def _spells_route(subgoals: list[Subgoal], model: FlatModel) -> bool:
    """Whether some variable but a flag is taken from value to value, which with no walk is just one way through."""
    counts = Counter(each.variable for each in subgoals for _ in each.values)
    return any(count > 1 and model.factored.sizes[variable] > 2 for variable, count in counts.items())


def level_candidates(optimum: FlatOptimum, most_values: Callable[[], float], cut_short: bool) -> Iterator[Candidate]:
    """From the simplest to read to the most cautious."""
    model, discount = optimum.model, optimum.model.program.discount
    if optimum.discount != min(discount, NEARLY_ONE):
        return  # a subroutine's tables could not say how long it takes
    if model.factored.is_cut_off:
        return  # what has no short rules has no few exits either
    changes = count_changes(model.transitions.over(model.tracked), evenly=True)
    order = [model.tracked[each] for each in changes.fastest_first]
    words, starts = words_for(model, order), np.flatnonzero(model.starts)
    q = np.where(model.legal, optimum.q, np.nan)
    prize = 0 if model.steps_cost else optimum.prize
    # The paper counts about twice the completions that are stored. Each may have a discount and a pseudo-reward too.
    most = 2 * most_values() / (1 + (discount < 1) + bool(prize))
    for levels in islice(_decompositions(model, order, most, prize), SETTINGS.most_decompositions):
        if len(levels) < 2 or not is_complete(levels) or sum(level.full_table for level in levels) > most:
            continue
        top = levels[-1]
        subroutine = LevelSubroutine(words, top, top.targets[0], cut_short)
        if len(" ".join(level_definitions(subroutine)).split()) > SETTINGS.most_words:
            continue
        solve_levels(levels, discount)
        if discount == 1 or all(is_safe(level, model.values[order], q) for level in levels[:-1]):
            states = as_states(model.values[order][:, starts])
            values = [top.best(top.place(each), top.targets[0][0], top.values_below(each))[1].reward for each in states]
            sizes = Counter(entry.part for entry in level_entries(subroutine))
            yield Candidate("levels", float(model.starts[starts] @ values), sizes, partial(written_levels, subroutine))


def _decompositions(model: FlatModel, order: list[int], most_values: float, prize: float) -> Iterator[list[Level]]:
    split = partial(decompose, most_options=min(most_values, SETTINGS.most_options), prize=prize)
    prefix_model = partial(PrefixModel, model.transitions.over(order), np.flatnonzero(model.may_start), model.actions)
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
