"""The value of each item in the joint states, as numbers that NumPy can compare."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError, Span
from alisp_py.exact.descriptions import locals_at, memory_at
from alisp_py.exact.items.vocabulary import Vocabulary
from alisp_py.exact.solver.process import Process
from alisp_py.language.compilation.definitions import Definition
from alisp_py.language.heap import Values
from alisp_py.language.ir import Function, Site
from alisp_py.mdp.arrays import Ints
from alisp_py.syntax.data import Cons, Symbol, Value, lisp_list, show

Bindings = tuple[Values, Values]  # the values of some locals, and of the globals


class Column(NamedTuple):
    """An item, with a number for its value at each of some options."""

    text: str
    codes: Ints
    is_local: bool


class Candidates:
    def __init__(self, process: Process) -> None:
        self.process, self.task, self._vocabulary = process, process.task, Vocabulary(process.task)
        self._compiled = cache(self._compile)
        self._known: defaultdict[tuple[Function, Bindings], dict[int, int]] = defaultdict(dict)  # codes, by state
        self._codes: dict[str, int] = {}

    def columns(self, sites: Sequence[Site], options: Ints) -> list[Column]:
        """The items that have a value at all the sites' options. Of those that group them alike, the first is kept,
        and every local.
        """
        _, firsts, template_of = np.unique(self.process.template[options], return_index=True, return_inverse=True)
        steps = [self.process.step(option) for option in options[firsts].tolist()]
        settings = [(locals_at(self.process, step), memory_at(step).globals) for step in steps]
        states, size = self.process.state[self.process.mdp.owner[options]], len(self.task.states.observations)

        @cache
        def cases(names: tuple[Symbol, ...], reads_state: bool) -> tuple[dict[Bindings, list[int]], Ints]:
            """The distinct bindings and states in which an item must be evaluated, and each option's among them."""
            numbers: dict[Bindings, int] = {}
            bindings = [(tuple(values.get(name.name) for name in names), globals_) for values, globals_ in settings]
            binding = np.array([numbers.setdefault(each, len(numbers)) for each in bindings], np.int64)[template_of]
            distinct, of_option = np.unique(binding * size + states * reads_state, return_inverse=True)
            runs = np.split(distinct % size, np.flatnonzero(np.diff(distinct // size)) + 1)
            return {each: run.tolist() for each, run in zip(numbers, runs, strict=True)}, of_option

        found: dict[Hashable, Column] = {}
        for text, form, names in self._vocabulary.items(sites):
            with suppress(ALispError):
                by_bindings, of_option = cases(names, isinstance(form, Cons))
                codes = _by_first_use(self._evaluate(self._compiled(form, names), by_bindings)[of_option])
                found.setdefault((codes.tobytes(), form in names and text), Column(text, codes, form in names))
        return list(found.values())

    def _evaluate(self, function: Function, cases: dict[Bindings, list[int]]) -> Ints:
        runtime, observations = self.task.compiler.runtime, self.task.states.observations
        codes: list[int] = []
        for (arguments, globals_), states in cases.items():
            known = self._known[function, (arguments, globals_)]
            for state in filterfalse(known.__contains__, states):
                runtime.observation, runtime.globals = observations[state], list(globals_)
                known[state] = self._codes.setdefault(show(runtime.call(function, *arguments)), len(self._codes))
            codes += map(known.__getitem__, states)
        return np.array(codes, np.int64)

    def _compile(self, form: Value, names: tuple[Symbol, ...]) -> Function:
        span = Span(self.task.source, 0, 0)
        return self.task.compiler.declare(Definition("defun", Symbol("item"), span, lisp_list(names), (form,)))


def _by_first_use(codes: Ints) -> Ints:
    """The codes numbered from 0 in the order in which they come, so that equal groupings are equal arrays."""
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
