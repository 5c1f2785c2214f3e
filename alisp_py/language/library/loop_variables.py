"""The clauses of `loop` that bind and step variables: for, with and repeat."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from alisp_py.language.library.expansion import TRUE, build, pair, temporary, variable
from alisp_py.language.library.loop_words import Words
from alisp_py.syntax.data import Cons, Symbol, Value, lisp_list
from alisp_py.syntax.loop_keywords import LIMITS, RANGE_WORDS, STARTS

FINISH = temporary("loop")  # names the block that a loop leaves when it ends normally


def finish_if(test: Value) -> Value:
    return build("if", test, build("return-from", FINISH, None), None)


@dataclass
class _Group:
    """Clauses joined by `and`, which are bound and stepped in parallel."""

    initial: list[tuple[Value, Value]] = field(default_factory=list)  # patterns and their first values
    before: list[Value] = field(default_factory=list)
    steps: list[tuple[Value, Value]] = field(default_factory=list)
    after: list[Value] = field(default_factory=list)


class Variables:
    """Gathers a loop's `bindings`, and the code at the `head` of each iteration that steps and tests them."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.bindings: list[Value] = []
        self.head: list[Value] = []
        self.first: Symbol | None = None  # true while the first iteration's head runs

    def bind(self, name: str, value: Value) -> Symbol:
        held = temporary(name)
        self.bindings.append(pair(held, value))
        return held

    def head_forms(self) -> list[Value]:
        return [*self.head, build("setq", self.first, None)] if self.first else self.head

    def parse_repeat(self) -> None:
        left = self.bind("repeat", self.words.form())
        self.head += [finish_if(build("<=", left, 0)), build("decf", left)]

    def parse_with(self) -> None:
        group = _Group()
        while not group.initial or self.words.accept("and"):
            pattern, zero = self.words.pattern(), self.words.declared_type()
            group.initial.append((pattern, self.bind("value", self.words.form()) if self.words.accept("=") else zero))
        self._add(group)

    def parse_for(self) -> None:
        group = _Group()
        while not group.initial or self.words.accept("and"):
            pattern = self.words.pattern()
            self.words.declared_type()
            if self.words.accept("across", "being"):
                raise self.words.error("vectors and hash tables are left out of ALisp", ["use `for x in LIST`"])
            word = self.words.expect(("in", "on", "=", *RANGE_WORDS), "`in`, `on`, `=`, `from`, `to` or `below`")
            if word in RANGE_WORDS:
                self._range(group, temporary("index") if pattern is None else variable(pattern), word)
            elif word == "=":
                self._assigned(group, pattern)
            else:
                self._list(group, pattern, word)
        self._add(group)

    def _add(self, group: _Group) -> None:
        for pattern, value in group.initial:
            self.bindings += [pair(*part) for part in _parts(pattern, value)]
        staged = [(pattern, temporary("next"), value) for pattern, value in group.steps]
        assignments = [build("setq", *part) for pattern, held, _ in staged for part in _parts(pattern, held)]
        if len(staged) == 1 and isinstance(group.steps[0][0], Symbol):
            step = build("setq", *group.steps[0])
        else:
            step = build("let", lisp_list(pair(held, value) for _, held, value in staged), *assignments)
        self.head += [*group.before, step, *group.after]

    def _first_then(self, first: Value, then: Value) -> Value:
        self.first = self.first or self.bind("first", TRUE)
        return build("if", self.first, first, then)

    def _assigned(self, group: _Group, pattern: Value) -> None:
        value = self.words.form()
        if self.words.accept("then"):
            value = self._first_then(value, self.words.form())
        group.initial.append((pattern, None))
        group.steps.append((pattern, value))

    def _list(self, group: _Group, pattern: Value, word: str) -> None:
        items = self.words.form()
        rest = self.bind("rest", build("%list", "loop", items) if word == "in" else items)
        following = build("cdr", rest)
        if self.words.accept("by"):
            following = build("funcall", self.bind("by", self.words.form()), rest)
        group.initial.append((pattern, None))
        group.steps.append((pattern, build("car", rest) if word == "in" else rest))
        if word == "in":
            group.before.append(finish_if(build("null", rest)))
        elif isinstance(pattern, Symbol):
            group.after.append(finish_if(build("atom", rest)))
        else:
            group.before.append(finish_if(build("atom", rest)))
        group.after.append(build("setq", rest, following))

    def _range(self, group: _Group, index: Symbol, first_word: str) -> None:
        given: dict[str, Value] = {}
        word: str | None = first_word
        while word:
            if any(word in kind and given.keys() & kind for kind in (STARTS, LIMITS, ("by",))):
                raise self.words.error(f"`{word}` repeats what this `for` clause has said already")
            form = self.words.form()
            given[word] = self.bind(word, build("%step", form) if word == "by" else form)
            word = self.words.accept(*RANGE_WORDS)
        down = bool(given.keys() & {"downfrom", "downto", "above"})
        start = next((given[word] for word in STARTS if word in given), None)
        if down and given.keys() & {"upfrom", "upto", "below"}:
            raise self.words.error("this `for` clause counts both up and down")
        if down and start is None:
            raise self.words.error("a `for` clause that counts down needs `from`")
        group.initial.append((index, start or 0))
        group.steps.append((index, self._first_then(index, build("-" if down else "+", index, given.get("by", 1)))))
        for word in given.keys() & LIMITS:
            beyond = ("<" if down else ">") + ("=" if word in ("below", "above") else "")
            group.after.append(finish_if(build(beyond, index, given[word])))


def _parts(pattern: Value, value: Value) -> Iterator[tuple[Symbol, Value]]:
    """Each variable of a pattern with its part of `value`. Missing parts are nil, and extra ones are ignored."""
    position = 0
    while isinstance(pattern, Cons):
        yield from _parts(pattern.car, value and build("nth", position, value))
        pattern, position = pattern.cdr, position + 1
    if pattern is not None:
        yield variable(pattern), build("nthcdr", position, value) if position else value
