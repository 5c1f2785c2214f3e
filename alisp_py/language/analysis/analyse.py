"""The analysis of a program: its definitions, the references to them, and its diagnostics."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from inspect import Signature
from pathlib import Path
from typing import Any

from alisp_py.cached import cached_property
from alisp_py.diagnostics import Diagnostic, Faults, Source, Span, distinct, suggest, warning
from alisp_py.language import lint
from alisp_py.language.analysis.index import Index
from alisp_py.language.analysis.python_names import KeyNames, functions_in, observation_keys
from alisp_py.language.compilation.compiler import builtin_names
from alisp_py.language.compilation.definitions import TOP_LEVEL_FORMS, Definition
from alisp_py.language.compilation.linker import Linked
from alisp_py.language.interpreter import Interpreter
from alisp_py.language.ir import Action, Constant
from alisp_py.language.runtime import deep_stack
from alisp_py.syntax.data import Symbol, symbol
from alisp_py.syntax.paths import folder_of
from alisp_py.syntax.reader import read, read_source
from alisp_py.syntax.recovery import forms_of

_CLOSING = re.compile(r"\s*\)")


class Analysis(Index):
    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Found when they are first asked for, as they take a whole compilation."""
        return _diagnostics(self)


def analyse(source: Source | str | Path, read: Callable[[Path], Source] = read_source) -> Analysis:
    """Analyses a program's text, or the file at a `Path`. It makes no environment, and runs none of the user's Python.

    The text may be broken. `read` gives the files that it includes and imports.
    """
    if isinstance(source, Path):
        source = read(source)
    return Analysis(Source("<string>", source) if isinstance(source, str) else source, read)


@deep_stack
def _diagnostics(index: Index) -> list[Diagnostic]:
    """Those of every file, in source order. Warnings about unused code wait until there is no error."""
    checker = _Checker(index)
    with checker.found:
        checker.check()
    # What follows from a repair, or from a value that only the environment or Python knows, may be no fault at all.
    found = distinct(
        each if each.span else replace(each, span=Span(index.source, 0, 0))
        for each in checker.found
        if not (each.span and each.span.source in checker.repaired) and not (checker.has_guessed and each.backtrace)
    )
    return sorted(found, key=lambda each: (each.span.source.name, each.span.start) if each.span else ())


class _Checker(Interpreter):
    """The compiler's own checks, made to go on after a fault, and to need no environment."""

    def __init__(self, index: Index) -> None:
        super().__init__()
        self.index = index
        self.found = Faults()
        self.repaired: set[Source] = set()
        self.has_guessed = False
        self.compiler.environment_attribute = self._guess

    def check(self) -> None:
        self.collect(self.index.source)
        self._define_keys()
        while self._uninitialised:
            with self.found:
                self.initialise()
        with self.found:
            self.definitions.state_features()
        root = symbol("root")
        try:
            function = self.compiler.function_named(root) if root in self.definitions.operators else None
            linked = Linked(self.compiler, function)
        finally:
            self.found += self._unknown_actions()
        if all(each.severity != "error" for each in self.found):
            self.found += lint.warnings(linked, self.index.source, None, self.index.sections)

    def collect_forms(self, source: Source) -> None:
        repaired = replace(source)  # the same text, by which the repaired forms are told apart
        self.repaired.add(repaired)
        for section in self.index.sections.get(source, ()):
            if section.is_broken:
                with self.found:
                    read(source, section.start, section.end)
            for form, span in forms_of(section, repaired if section.is_broken else source):
                with self.found:
                    self.collect_form(form, span)

    def source_at(self, path: Path) -> Source:
        return self.index.files.get(path.resolve()) or self.index.read(path)

    def functions_at(self, path: Path) -> Mapping[str, Callable[..., Any]]:
        return {name: self._stand_in(each.signature) for name, each in functions_in(self.index.read(path)).items()}

    def _stand_in(self, signature: Signature) -> Callable[..., None]:
        def function(*_: object) -> None:
            self._guess()

        function.__signature__ = signature  # type: ignore[attr-defined]
        return function

    def _guess(self, *_: object) -> None:
        self.has_guessed = True

    def _define_keys(self) -> None:
        """A name that is read as a feature and that nothing defines may be a key of a Dict observation."""
        form = self.definitions.environment
        state, _ = self.definitions.state or ([], None)
        keys = observation_keys(form.name, folder_of(form.span)) if form else KeyNames(frozenset(), False)
        own = [name.name for name in self.definitions.operators]
        known = {*own, *builtin_names(), *TOP_LEVEL_FORMS} - (keys.names if keys else set())
        undefined = self.index.undefined_names() - known
        if not undefined:
            return
        for name, namespace, span, binding in self.index.references(*undefined):
            is_read = namespace == "item" or symbol(name) in state or _CLOSING.match(span.source.text, span.end)
            if binding or namespace not in ("function", "item") or not is_read or name in own:
                continue
            if not (keys and name in keys.names):
                if keys and keys.is_complete:
                    continue
                if symbol(name) not in state and ((near := suggest(name, own)) or keys):
                    message = f"nothing defines `{name}`, so it has to be a key of the observation"
                    self.found.append(warning(message, *near, span=span))
            if symbol(name) not in self.definitions.operators:
                self.define(Definition("deffeature", symbol(name), span, body=(None,)))

    def _unknown_actions(self) -> Iterator[Diagnostic]:
        names = [name.name for name in (self.definitions.actions or ([], None))[0]]
        for site in (site for function in self.compiler.functions for site in function.calls_and_actions):
            match site:
                case Action(operands=[Constant(Symbol(name=name))]) if names and name not in names:
                    message = f"`{name}` is not an action: the actions are {', '.join(names)}"
                    yield Diagnostic(message, site.span, hints=tuple(suggest(name, names)))
