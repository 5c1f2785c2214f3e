"""Writes a program of subgoals as ALisp, and its tables as a policy's entries."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from alisp_py import Entry
from alisp_py.mdp.arrays import NONE, Ints
from alisp_py.syntax.data import show
from hexq_compiler.emit import vocabulary as lisp
from hexq_compiler.emit.report import LevelReport, Written, report_level
from hexq_compiler.emit.vocabulary import Vocabulary, conjunction, in_words, is_among
from hexq_compiler.exits import PrefixModel
from hexq_compiler.levels import stacked
from hexq_compiler.stationarity import differs_by_state, never_differs
from hexq_compiler.subgoals.effects import Condition, Subgoal, Target
from hexq_compiler.subgoals.subroutines import Alternative, Arrangements, Step, Subroutine, Walk
from hexq_compiler.subgoals.tables import Item, SubroutineTables


class SubgoalWriter:
    def __init__(self, arrangements: Arrangements, solutions: dict[Subroutine | Walk, SubroutineTables]) -> None:
        self.model, self.navigation, self.depths = arrangements.model, arrangements.navigation, arrangements.depths
        self.words = words = Vocabulary(self.model.program, self.model.variables)
        self.variables, self.solutions = words.variables, solutions
        self.position = words.declared_order(self.navigation.position)
        self.names: dict[Subroutine | Walk, str] = {}
        for each in solutions:
            name = words.fresh(self._name(each.subgoal) if each.subgoal else "go-to") if self.names else "root"
            self.names[each] = f"{name}-{len(self.names)}" if name in self.names.values() else name

    def write(self) -> Written:
        features = Vocabulary(self.model.program, self.model.variables, self.model.tracked).digit_features()
        bodies = [self._walk(each) if isinstance(each, Walk) else self._subroutine(each) for each in self.solutions]
        entries, subgoals = dict(self._entries()), [name for each, name in self.names.items() if each.subgoal]
        return Written(features + bodies, entries, self._levels(Counter(each.function for each in entries)), subgoals)

    def _levels(self, sizes: Counter[str]) -> list[LevelReport]:
        """The position is the lowest. The subgoals' variables follow by their causal depth, and then the rest."""
        model, navigation, top = self.model, self.navigation, len(self.depths)
        tiers = dict.fromkeys([NONE, *model.tracked], top) | dict.fromkeys(navigation.position, NONE)
        for subgoal, depth in self.depths.items():
            tiers[subgoal.variable] = min(depth, tiers[subgoal.variable]) if subgoal.values else top
        order = sorted((each for each in model.tracked if each not in navigation.resources), key=tiers.__getitem__)
        widths = Counter(tiers[each] for each in order)

        # A move's use of a resource makes no exit, but whatever else changes one is an exit as an ending is.
        steps = model.transitions.take(navigation.supplied[model.transitions.before])
        for resource in navigation.resources:
            steps.ended[steps.changes(resource) & ~np.isin(steps.action, navigation.moves)] = True
        test, starts = differs_by_state if navigation.enablers else never_differs, np.flatnonzero(model.may_start)
        prefixes = PrefixModel(steps.over(order), starts, model.actions, test, seek_goal=False)
        levels, counts = stacked(prefixes, accumulate(widths.values()), pseudo_reward=1), Counter[int]()
        for each, name in self.names.items():
            tier = NONE if isinstance(each, Walk) else tiers[each.subgoal.variable] if each.subgoal else top
            counts[min(sum(other < tier for other in widths), len(levels) - 1)] += sizes[name]
        words = Vocabulary(model.program, model.variables, order)
        *lower, last = (report_level(words, level, counts[index]) for index, level in enumerate(levels))
        resources = [self.variables[each].name for each in navigation.resources]
        return [*lower, replace(last, variables=last.variables + resources)]

    def _entries(self) -> Iterator[tuple[Entry, float]]:
        for each, (reward_items, items, _, tables) in self.solutions.items():
            for part, site, arguments, keys, values in tables:
                if isinstance(arguments, int):
                    passed: Any = repeat((self.words.action(arguments),))
                else:
                    order = [self.navigation.position.index(variable) for variable in self.position][: len(arguments)]
                    passed = self._decoded([Item("target", variable) for variable in self.position], arguments[order])
                rows = self._decoded(reward_items if part == "reward" else items, keys)
                for given, row, value in zip(passed, rows, values.tolist(), strict=False):
                    yield Entry(part, self.names[each], site, given, row), value

    def _decoded(self, items: list[Item], keys: Ints) -> Iterator[tuple[Any, ...]]:
        columns = [
            column.tolist() if kind == "offset" else self.variables[variable].decode(column)
            for (kind, variable), column in zip(items, keys, strict=False)
        ]
        return zip(*columns, strict=True) if columns else repeat(())

    def _name(self, subgoal: Subgoal) -> str:
        if subgoal.variable == NONE:
            return "finish"
        variable = self.variables[subgoal.variable]
        name, value = variable.name.replace("_", "-"), variable.values[subgoal.values[0]]
        if subgoal.variable in self.navigation.resources:
            return f"refill-{name}"
        if len(subgoal.values) > 1 or not re.fullmatch(r"[a-z0-9-]+", show(value)):
            return f"change-{name}"
        if list(variable.values) != [0, 1]:
            return f"{name}-to-{show(value)}"
        if thing := re.fullmatch(r"(.+)-open", name):
            return f"{'open' if value else 'close'}-{thing[1]}"
        return f"{'get' if value else 'clear'}-{re.sub('^(has|have)-', '', name)}"

    def _walk(self, walk: Walk) -> str:
        parameters = [] if walk.subgoal else [self._parameter(variable) for variable in self.position]
        if walk.subgoal:
            arrived, comment = self._test(walk.subgoal.effect) if walk.subgoal.effect else "", ""
        else:
            arrived = conjunction([lisp.equals(self.variables[each], self._parameter(each)) for each in self.position])
            comment = f";; Brings {in_words([self.variables[each].name for each in self.position])} to the target.\n"
        choice = f"(choice {self.names[walk]}-way {' '.join(map(self.words.action_form, walk.actions))})"
        body = f"(loop until {arrived} do\n{choice})" if arrived else f"(loop {choice})"
        return comment + self._definition(walk, parameters, body, arrived, acts=True)

    def _subroutine(self, subroutine: Subroutine) -> str:
        subgoal, (first, *others) = subroutine.subgoal, subroutine.alternatives
        achieved = self._test(subgoal.effect) if subgoal and subgoal.effect else ""
        forms = [self._alternative(each, subroutine) for each in subroutine.alternatives]
        if not others:
            body, gap = self._steps(first), " "
        elif subroutine.ordered:
            body, gap = "(cond " + "\n".join(forms) + ")", "\n"
        else:
            label = f"{self.names[subroutine]}-way" if subgoal else "subgoal"
            body, gap = "\n".join([f"(choice {label}", *forms]) + ")", "\n"
        if achieved or not subgoal:
            body = f"(loop until {achieved} do{gap}{body})" if achieved else f"(loop{gap}{body})"
        elif not others and len(first.steps) > 1:
            body = f"(progn {body})"
        acts = any(isinstance(step, int) for step in subroutine.steps)
        return self._definition(subroutine, [], body, achieved, acts=acts)

    def _definition(
        self, each: Subroutine | Walk, parameters: list[str], body: str, achieved: str, *, acts: bool
    ) -> str:
        reward_items, items, amount, _ = self.solutions[each]
        reward, completion = ([self._item(each, one) for one in listed] for listed in (reward_items, items))
        body = lisp.annotated(body, reward if acts else None, completion, lisp.pseudo_reward(achieved, amount))
        return f"(defun {self.names[each]} ({' '.join(parameters)})\n{body})"

    def _alternative(self, alternative: Alternative, subroutine: Subroutine) -> str:
        guard, steps = alternative.guard, self._steps(alternative)
        if guard is None:
            others = " ".join(self._test(each.guard) for each in subroutine.alternatives if each.guard)
            return f";; A last resort, where no subgoal is known.\n(unless (or {others})\n{steps})"
        if subroutine.ordered:
            return f"({self._test(guard) if guard else 't'} {steps})"
        if guard:
            return f"(when {self._test(guard)} {steps})"
        return f"(progn {steps})" if len(alternative.steps) > 1 else steps

    def _steps(self, alternative: Alternative) -> str:
        return " ".join(map(self._step, alternative.steps))

    def _step(self, step: Step) -> str:
        if isinstance(step, int):
            return self.words.action_form(step)
        arguments = [self._coordinate(step.target, each) for each in self.position if step.target]
        return lisp.call(self.names[step.callee], arguments)

    def _coordinate(self, target: Target, position: int) -> str:
        coordinate = target[self.navigation.position.index(position)]
        variable = self.variables[position]
        if coordinate.anchor == NONE:
            return lisp.literal(variable.values[coordinate.offset])
        anchor = self.variables[coordinate.anchor]
        offset = coordinate.offset + variable.values[0] - anchor.values[0]
        return f"({'+' if offset > 0 else '-'} {anchor.form} {abs(offset)})" if offset else anchor.form

    def _parameter(self, variable: int) -> str:
        return self.words.fresh(f"to-{self.variables[variable].name}")

    def _item(self, owner: Subroutine | Walk, listed: Item) -> str:
        variable = self.variables[listed.variable]
        if listed.kind == "value":
            return lisp.item(variable)
        if isinstance(owner, Walk) and owner.subgoal:
            there = self._coordinate(owner.targets[0], listed.variable)
        else:
            there = self._parameter(listed.variable)
        return there if listed.kind == "target" else f"(- {there} {variable.form})"

    def _test(self, condition: Condition) -> str:
        return conjunction(
            [self._among(each, sorted(condition[each])) for each in self.words.declared_order(condition)]
        )

    def _among(self, index: int, numbers: list[int]) -> str:
        variable = self.variables[index]
        others = [value for number, value in enumerate(variable.values) if number not in numbers]
        if len(numbers) > 1 and variable.is_range and numbers == list(range(len(numbers))):
            return f"(< {variable.form} {variable.values[len(numbers)]})"
        if len(numbers) > 1 and variable.is_range and numbers[0] == len(others):
            return f"(> {variable.form} {others[-1]})"
        if len(others) < len(numbers):
            return f"(not {is_among([variable], [[value] for value in others])})"
        return is_among([variable], [[variable.values[number]] for number in numbers])
