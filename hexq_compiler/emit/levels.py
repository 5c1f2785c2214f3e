"""Writes HEXQ's levels as ALisp, and their values as a policy's entries. The formatter lays out the long lines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from alisp_py import Entry
from hexq_compiler.emit import vocabulary as lisp
from hexq_compiler.emit.report import Written, report_level
from hexq_compiler.emit.vocabulary import Vocabulary, call, in_words, is_among, item, literal
from hexq_compiler.levels import ARRIVED, WHOLE_TASK, AbstractAction, Level, Value
from hexq_compiler.subgoals.tables import stored_parts
from hexq_compiler.transitions import State
from hexq_compiler.variables import sort_key


class LevelWriter:
    """The sub-MDPs of a level that are called for, as one subroutine whose parameters name the target.

    `states` has the abstract states in which it has a choice, each with the values of its `variables`.
    """

    def __init__(self, words: Vocabulary, level: Level, targets: Sequence[State], cut_short: bool) -> None:
        self.words, self.level, self.is_root = words, level, targets[0] == WHOLE_TASK
        self.name = "root" if self.is_root else words.fresh("-".join(["reach", *words.own_names(level)]))
        self.variables, self.targets = words.abstract_variables(level), {t: index for index, t in enumerate(targets)}
        choosing = (each for each in level.internal if any(level.choices(each, t) != [None] for t in targets))
        self.states = {each: words.abstract_values(level, each) for each in choosing}
        used = {action for each in self.states for action in level.internal[each]}
        self.actions = sorted(used, key=lambda action: (sort_key(words.values(action.prefix)), action.primitive))
        # In a state that the search did not see, the tests on the actions might leave none.
        self.has_last_resort = cut_short and any(len(level.internal[each]) < len(used) for each in self.states)
        self.pseudo_reward = level.pseudo_reward if used and not self.is_root else 0
        called = [*dict.fromkeys([*(each.prefix for each in self.actions), *(t[: level.start] for t in targets if t)])]
        self.below: LevelWriter | None = LevelWriter(words, level.below, called, cut_short) if level.below else None
        self.writers: list[LevelWriter] = [self, *(self.below.writers if self.below else [])]
        self.parameters: dict[str, list[Any]] = {}  # each one's value for each target
        self.handed_down: list[str] = []
        if not self.is_root:
            self._choose_parameters()

    def _choose_parameters(self) -> None:
        """The target's abstract state, then those arguments for the level below that are not constant or known."""
        rows = [self.words.abstract_values(self.level, self.level.abstract(target)) for target in self.targets]
        for variable, *column in zip(self.variables, *rows, strict=True):
            self.parameters[self.words.fresh(f"to-{variable.name}")] = column
        if self.below:
            rows = [self.below.arguments(target[: self.level.start]) for target in self.targets]
            for name, *column in zip(self.below.parameters, *rows, strict=True):
                if column not in self.parameters.values() and len(set(column)) > 1:
                    self.parameters[name] = column
                same = (known for known, values in self.parameters.items() if values == column)
                self.handed_down.append(next(same, literal(column[0])))

    def arguments(self, target: State) -> tuple[Any, ...]:
        return tuple(values[self.targets[target]] for values in self.parameters.values())

    def write(self) -> Written:
        entries = self.entries()
        sizes = Counter(self.name if entry.function == "root" else entry.function for entry in entries)
        reports = [report_level(self.words, each.level, sizes[each.name]) for each in reversed(self.writers)]
        return Written([*self.words.digit_features(), *self.definitions()], entries, reports)

    def definitions(self) -> list[str]:
        form = call(self.name, map(literal, self.arguments(*self.targets)))
        root = f"(defun root ()\n({form} :completion-depends-on nil :external-depends-on nil))"
        parts = [] if self.is_root else [f";; The task ends in just one state: go there.\n{root}"]
        parts += [f"{each._comment()}\n{each._definition()}" for each in self.writers]
        return parts + [each._region_feature() for each in self.writers if each.level.region_count > 1]

    def entries(self) -> dict[Entry, float]:
        root = {} if self.is_root else {Entry("completion", "root", 0, self.arguments(*self.targets), ()): 0.0}
        return {entry: value for each in reversed(self.writers) for entry, value in each._entries()} | root

    def _comment(self) -> str:
        own = in_words(self.words.own_names(self.level))
        if self.is_root:
            how = f"by {own}, pick an exit, go to it and take it" if self.below else f"any action, by {own}"
            return f";; The whole task: {how}."
        if not self.below:
            return f";; Brings {own} to the target, by actions that change nothing else."
        lower = in_words(self.words.own_names(self.below.level))
        return f";; Brings {own} to the target by the exits of the level below, and then {lower}."

    def _definition(self) -> str:
        all_vary = all(map(self._reward_varies, self.actions))
        forms = [self._alternative(action, all_vary) for action in self.actions]
        if self.has_last_resort:
            known = is_among(self.variables, [row for each, row in self.states.items() if self.level.internal[each]])
            comment = ";; The search was cut short: this is for the states that it did not see."
            forms.append(f"{comment}\n(unless {known}\n{self.words.action_form(0)})")
        choice = "\n".join([f"(choice {self.name}-choice", *forms]) + ")"
        body, pseudo_reward = f"(loop\n{choice})", ""
        if not self.is_root:
            tests = [lisp.equals(each, name) for each, name in zip(self.variables, self.parameters, strict=False)]
            pseudo_reward = lisp.pseudo_reward(lisp.conjunction(tests), self.pseudo_reward)
            tests += [f"(choice {self.name}-stop t nil)"] if self.level.detours else []
            body = f"(loop until {lisp.conjunction(tests)} do\n{choice})" if forms else ""
            if self.below:
                body = f"({body}{pseudo_reward})" if pseudo_reward else body
                steps = filter(None, [body, call(self.below.name, self.handed_down)])
                body, pseudo_reward = "\n".join(["(progn", *steps]) + ")", ""
        items = [item(variable) for variable in self.variables]
        reward = (items if all_vary else []) if forms else None
        body = lisp.annotated(body, reward, [*self.parameters, *items], pseudo_reward)
        return f"(defun {self.name} ({' '.join(self.parameters)})\n{body})"

    def _reward_varies(self, action: AbstractAction) -> bool:
        internal = self.level.internal
        return len({internal[each][action].reward for each in self.states if action in internal[each]}) > 1

    def _alternative(self, action: AbstractAction, all_vary: bool) -> str:
        form = self.words.action_form(action.primitive)
        if self._reward_varies(action) and not all_vary:
            form = f"({form} :reward-depends-on {lisp.listed([*map(item, self.variables)])})"
        if self.below:
            form = f"{call(self.below.name, map(literal, self.below.arguments(action.prefix)))} {form}"
        head = self._guard(action) or ("progn" if self.below else "")
        return f"({head} {form})" if head else form

    def _guard(self, action: AbstractAction) -> str:
        """The `when` or `unless` that keeps an action from where it is an exit, or out of reach."""
        rows: dict[bool, list[tuple[Any, ...]]] = {True: [], False: []}
        for each, row in self.states.items():
            rows[action in self.level.internal[each]].append(row)
        if not rows[False]:
            return ""
        for columns in [*([index] for index in range(len(self.variables))), range(len(self.variables))]:
            allowed, barred = ({tuple(row[i] for i in columns) for row in rows[side]} for side in (True, False))
            if allowed.isdisjoint(barred):
                break
        word, values = ("when", allowed) if len(allowed) <= len(barred) else ("unless", barred)
        return f"{word} {is_among([self.variables[index] for index in columns], values)}"

    def _region_feature(self) -> str:
        level, words, members = self.level, self.words, defaultdict(list)
        for abstract, region in level.regions.items():
            members[region].append(words.abstract_values(level, abstract))
        *others, largest = sorted(members, key=lambda region: len(members[region]))
        clauses = "".join(f"({is_among(self.variables, members[region])} {region})\n" for region in sorted(others))
        comment = f";; The regions of {in_words(words.own_names(level))}: only an exit leads from one to another."
        return f"{comment}\n(deffeature {words.region(level)[0].name}\n(cond {clauses}(t {largest})))"

    def _entries(self) -> Iterator[tuple[Entry, float]]:
        """Sites count as in the text: each action's call and primitive, the last resort, and the call at the end."""
        level, below, discount = self.level, self.below, self.words.world.discount

        def parts(site: int, arguments: Any, row: Any, rest: Value, is_call: bool) -> Iterator[tuple[Entry, float]]:
            stored = stored_parts(rest, discount, self.pseudo_reward, is_root=self.is_root, is_call=is_call)
            return ((Entry(part, self.name, site, arguments, row), value) for part, value in stored.items())

        for index, action in enumerate(self.actions):
            site, varies = 2 * index + 1 if below else index, self._reward_varies(action)
            primitive = (self.words.action(action.primitive),)
            for target, (abstract, here) in product(self.targets, self.states.items()):
                rest = level.exit_q.get((target, abstract), {}).get(action)
                if rest and action in level.choices(abstract, target):
                    row, reward = self.arguments(target) + here, level.internal[abstract][action].reward
                    yield Entry("reward", self.name, site, primitive, here if varies else ()), reward
                    yield from parts(site, primitive, row, rest._replace(reward=rest.reward - reward), False)
                    yield from parts(site - 1, below.arguments(action.prefix), row, rest, True) if below else ()
        if below and not self.is_root:
            site = 2 * len(self.actions) + self.has_last_resort
            for target in self.targets:
                row = self.arguments(target) + self.words.abstract_values(level, level.abstract(target))
                yield from parts(site, below.arguments(target[: level.start]), row, ARRIVED, False)
