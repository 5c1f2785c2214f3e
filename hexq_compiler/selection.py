"""Picks the program to write: the smallest that is about as good as the best flat policy, on the learnt model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from alisp_py.mdp.decision_process import NEARLY_ONE
from hexq_compiler.emit.flat import write_flat
from hexq_compiler.emit.levels import LevelWriter
from hexq_compiler.emit.report import Written
from hexq_compiler.emit.subgoals import SubgoalWriter
from hexq_compiler.emit.vocabulary import Vocabulary
from hexq_compiler.exits import PrefixModel
from hexq_compiler.levels import Level, decompose, is_complete
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.ordering import count_changes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.stationarity import differs_by_state
from hexq_compiler.sub_mdps import is_safe, solve_levels
from hexq_compiler.subgoals.effects import find_subgoals, navigations
from hexq_compiler.subgoals.solver import Solver
from hexq_compiler.subgoals.steps import TooLarge
from hexq_compiler.subgoals.subroutines import Arrangements
from hexq_compiler.transitions import as_states


def select(optimum: FlatOptimum, *, cut_short: bool) -> Written:
    """Subgoals come first, as they are what a person would write."""
    model, selection = optimum.model, _Selection(optimum, cut_short)
    if len(model.tracked) == 1:
        name = model.variables[model.tracked[0]].name
        return write_flat(optimum, "the state is one variable" if len(model.variables) == 1 else f"only {name} matters")
    selection.try_subgoals()
    # Levels cannot hurry for a time limit, and a world that has no short rules has too many exits.
    may_decompose = optimum.discount == min(model.program.discount, NEARLY_ONE) and not model.factored.is_cut_off
    if may_decompose and not selection.loses_nothing:
        selection.try_levels()
    return selection.write() if selection.write else write_flat(optimum, selection.why_flat)


class _Selection:
    """`write` writes the best hierarchy so far. One that has over `most_values` cannot beat it, and is not solved."""

    def __init__(self, optimum: FlatOptimum, cut_short: bool) -> None:
        self.optimum, self.model, self.cut_short = optimum, optimum.model, cut_short
        self.write: Callable[[], Written] | None = None
        self.why_flat = "no subgoal or exit was found that would make the task simpler"
        self.loses_nothing, self._flat = False, int(self.model.legal.sum())
        self.most_values = 3 * SETTINGS.most_growth * self._flat  # a completion may have a discount and a pseudo part

    def _consider(self, value: float, allowed: float, sizes: Counter[str], write: Callable[[], Written]) -> None:
        """`sizes` counts a program's values by part."""
        loss, size = max(self.optimum.loss(value), 0), sizes.total()
        is_small = sizes["reward"] + sizes["completion"] <= SETTINGS.most_growth * self._flat
        if self.model.variables[0].stride:
            is_small = size <= (1 - SETTINGS.unpacking_saves) * self._flat
        if loss > allowed:
            self.why_flat = "every hierarchy that was found did worse than the flat policy"
        elif not is_small:
            self.why_flat = f"a hierarchy would need {size:,} values, and the flat table has {self._flat:,}"
        elif (weighted := size * 2 ** round(loss / SETTINGS.loss, 2)) < self.most_values or not self.write:
            self.write, self.most_values = write, weighted
            # On a noisy model the flat policy gains from every error in the chances, and a small loss means nothing.
            self.loses_nothing = loss <= (SETTINGS.loss if self.model.noisy.any() else SETTINGS.rounding)

    def try_subgoals(self) -> None:
        for navigation in navigations(self.model):
            if not (subgoals := find_subgoals(self.optimum, navigation)):
                continue
            arrangements = Arrangements(self.model, navigation, subgoals, cut_short=self.cut_short)
            solver = Solver(self.optimum, navigation)
            for root in arrangements:
                with suppress(TooLarge):
                    value, solutions = solver.solve(root, self.most_values)
                    sizes = Counter[str]()
                    for table in (table for solution in solutions.values() for table in solution.tables):
                        sizes[table.part] += len(table.values)
                    self._consider(value, SETTINGS.subgoal_loss, sizes, SubgoalWriter(arrangements, solutions).write)

    def try_levels(self) -> None:
        """Until one loses nothing, as the later ones merge levels and are harder to read."""
        model, discount = self.model, self.model.program.discount
        changes = count_changes(model.transitions.over(model.tracked), evenly=True)
        order = [model.tracked[each] for each in changes.fastest_first]
        states, starts, q = model.values[order], model.starts > 0, np.where(model.legal, self.optimum.q, np.nan)
        # The paper counts about twice the completions that are stored.
        most = 2 * self.most_values / (1 + (discount < 1) + (not model.steps_cost))
        for levels in islice(self._decompositions(order, most), SETTINGS.most_decompositions):
            if len(levels) < 2 or not is_complete(levels) or sum(level.full_table for level in levels) > most:
                continue
            top, words = levels[-1], Vocabulary(model.program, model.variables, order)
            writer = LevelWriter(words, top, top.targets[0], self.cut_short)
            if len(" ".join(writer.definitions()).split()) > SETTINGS.most_words:
                continue
            solve_levels(levels, discount)
            if discount == 1 or all(is_safe(level, states, q) for level in levels[:-1]):
                values = [top.values(each)[top.targets[0][0]].reward for each in as_states(states[:, starts])]
                value = float(model.starts[starts] @ values)
                self._consider(value, SETTINGS.loss, Counter(entry.part for entry in writer.entries()), writer.write)
            if self.loses_nothing:
                return

    def _decompositions(self, order: list[int], most_pairs: float) -> Iterator[list[Level]]:
        """From the simplest to read to the most cautious."""
        model, detours, joined = self.model, self.model.steps_cost, set[int]()
        pseudo_reward = 0 if model.steps_cost else self.optimum.pseudo_reward
        split = partial(decompose, most_pairs=min(most_pairs, SETTINGS.most_pairs), pseudo_reward=pseudo_reward)
        prefix_model = partial(PrefixModel, model.transitions.over(order), np.flatnonzero(model.may_start))
        prefixes = prefix_model(model.actions, differs_by_state, seek_goal=True)
        if prefixes.goal:
            yield split(prefixes)
            prefixes = prefix_model(model.actions, differs_by_state, seek_goal=False)
        yield (levels := split(prefixes))
        if detours and len(levels) > 1:
            yield split(prefixes, detours=True)
        while len(levels) > 2:
            yield from (split(prefixes, joined={*joined, level.width}, detours=detours) for level in levels[:-1])
            joined.add(levels[0].width)
            levels = split(prefixes, joined=joined)
