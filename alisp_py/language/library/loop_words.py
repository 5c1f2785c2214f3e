"""A cursor over the words and forms of one `loop`."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.language.library.expansion import cells, element_span, expression, variable
from alisp_py.syntax.data import Cons, Symbol, Value, brief
from alisp_py.syntax.loop_keywords import word_of


class Words:
    def __init__(self, form: Cons) -> None:
        self.cells = cells(form)
        self.position = 1

    @property
    def finished(self) -> bool:
        return self.position == len(self.cells)

    def peek(self) -> str | None:
        return None if self.finished else word_of(self.cells[self.position].car)

    def accept(self, *words: str) -> str | None:
        """Takes the next word if it is one of these."""
        word = self.peek()
        if word not in words:
            return None
        self.position += 1
        return word

    def expect(self, words: Collection[str], wanted: str) -> str:
        if word := self.accept(*words):
            return word
        found = self._take(wanted).car
        lacks_do = isinstance(found, Cons) and "do" in words
        hints = ["put `do` before the forms to repeat"] if lacks_do else suggest(word_of(found) or "", words)
        raise self.error(f"`loop` expected {wanted}, but found {brief(found)}", hints)

    def form(self) -> Value:
        return expression(self._take("a form"))

    def forms(self) -> list[Value]:
        """One form, and the compound forms that follow it."""
        forms = [self.form()]
        while not self.finished and isinstance(self.cells[self.position].car, Cons):
            forms.append(self.form())
        return forms

    def name(self) -> Symbol:
        cell = self._take("a name")
        return variable(cell.car, element_span(cell))

    def pattern(self) -> Value:
        """A variable or a tree of them."""
        return self._take("a variable").car

    def declared_type(self) -> Value:
        """Takes a type, if one follows. All that it decides is the value returned: its zero, if it is numeric."""
        kind = word_of(self._take("a type").car) if self.accept("of-type") else self.accept("fixnum", "float")
        if kind in ("fixnum", "integer", "rational", "real", "number"):
            return 0
        return 0.0 if kind in ("float", "single-float", "double-float") else None

    def error(self, message: str, hints: Iterable[str] = ()) -> ALispError:
        """An error at whatever was taken last."""
        return ALispError(message, element_span(self.cells[self.position - 1]), hints=hints)

    def _take(self, wanted: str) -> Cons:
        if self.finished:
            raise self.error(f"`loop` expected {wanted} after {brief(self.cells[-1].car)}")
        self.position += 1
        return self.cells[self.position - 1]
