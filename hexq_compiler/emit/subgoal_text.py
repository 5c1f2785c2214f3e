"""Writes a program of subgoals as ALisp, and its tables as a policy's entries."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from alisp_py import Entry
from alisp_py.mdp.arrays import NONE, Ints
from alisp_py.syntax.data import show
from hexq_compiler.emit.vocabulary import (
    Vocabulary,
    annotated,
    call,
    conjunction,
    equals,
    in_words,
    is_among,
    item,
    literal,
)
from hexq_compiler.subgoals.effects import Condition, Coordinate, Navigation, Subgoal, Target
from hexq_compiler.subgoals.options import Item, Solution
from hexq_compiler.subgoals.subroutines import Alternative, Step, Subroutine, Walk


class SubgoalWriter:
    def __init__(self, words: Vocabulary, navigation: Navigation, solutions: dict[Subroutine | Walk, Solution]) -> None:
        self.words, self.variables, self.navigation, self.solutions = words, words.variables, navigation, solutions
        self.position = words.declared_order(navigation.position)
        self.names: dict[Subroutine | Walk, str] = {}
        for each in solutions:
            name = words.fresh(self._name(each.subgoal) if each.subgoal else "go-to") if self.names else "root"
            self.names[each] = f"{name}-{len(self.names)}" if name in self.names.values() else name

    def definitions(self) -> list[str]:
        return [self._walk(each) if isinstance(each, Walk) else self._subroutine(each) for each in self.solutions]

    def entries(self) -> Iterator[tuple[Entry, float]]:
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
            arrived = conjunction([equals(self.variables[each], self._parameter(each)) for each in self.position])
            comment = f";; Brings {in_words([self.variables[each].name for each in self.position])} to the target.\n"
        choice = f"(choice {self.names[walk]}-way {' '.join(map(self.words.action_form, walk.actions))})"
        body = f"(loop until {arrived} do\n{choice})" if arrived else f"(loop {choice})"
        return comment + self._definition(walk, parameters, body, arrived, acts=True)

    def _subroutine(self, subroutine: Subroutine) -> str:
        subgoal, options = subroutine.subgoal, subroutine.options
        achieved = self._test(subgoal.effect) if subgoal and subgoal.effect else ""
        if len(options) == 1:
            body, gap = self._steps(options[0]), " "
        elif subroutine.ordered:
            clauses = [f"({self._test(each.guard) if each.guard else 't'} {self._steps(each)})" for each in options]
            body, gap = "(cond " + "\n".join(clauses) + ")", "\n"
        else:
            label = f"{self.names[subroutine]}-way" if subgoal else "subgoal"
            body, gap = "\n".join([f"(choice {label}", *(self._option(each, options) for each in options)]) + ")", "\n"
        if achieved or not subgoal:
            body = f"(loop until {achieved} do{gap}{body})" if achieved else f"(loop{gap}{body})"
        elif len(options) == 1 and len(options[0].steps) > 1:
            body = f"(progn {body})"
        acts = any(isinstance(step, int) for step in subroutine.steps)
        return self._definition(subroutine, [], body, achieved, acts=acts)

    def _definition(
        self, each: Subroutine | Walk, parameters: list[str], body: str, achieved: str, *, acts: bool
    ) -> str:
        reward_items, items, prize, _ = self.solutions[each]
        reward, completion = ([self._item(each, one) for one in listed] for listed in (reward_items, items))
        body = annotated(body, reward if acts else None, completion, f"(if {achieved} {prize:g} 0)" if prize else "")
        return f"(defun {self.names[each]} ({' '.join(parameters)})\n{body})"

    def _option(self, option: Alternative, options: list[Alternative]) -> str:
        if option.guard is None:
            others = " ".join(self._test(each.guard) for each in options if each.guard)
            return f";; A last resort, where no subgoal is known.\n(unless (or {others})\n{self._steps(option)})"
        if option.guard:
            return f"(when {self._test(option.guard)} {self._steps(option)})"
        return f"(progn {self._steps(option)})" if len(option.steps) > 1 else self._steps(option)

    def _steps(self, option: Alternative) -> str:
        return " ".join(map(self._step, option.steps))

    def _step(self, step: Step) -> str:
        if isinstance(step, int):
            return self.words.action_form(step)
        return call(
            self.names[step.callee], [self._coordinate(step.target, each) for each in self.position if step.target]
        )

    def _coordinate(self, target: Target, position: int) -> str:
        coordinate: Coordinate = target[self.navigation.position.index(position)]
        variable = self.variables[position]
        if coordinate.anchor == NONE:
            return literal(variable.values[coordinate.offset])
        anchor = self.variables[coordinate.anchor]
        offset = coordinate.offset + variable.values[0] - anchor.values[0]
        return f"({'+' if offset > 0 else '-'} {anchor.form} {abs(offset)})" if offset else anchor.form

    def _parameter(self, variable: int) -> str:
        return self.words.fresh(f"to-{self.variables[variable].name}")

    def _item(self, owner: Subroutine | Walk, listed: Item) -> str:
        variable = self.variables[listed.variable]
        if listed.kind == "value":
            return item(variable)
        is_own = isinstance(owner, Walk) and owner.subgoal
        there = self._coordinate(owner.targets[0], listed.variable) if is_own else self._parameter(listed.variable)  # type: ignore[union-attr]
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
