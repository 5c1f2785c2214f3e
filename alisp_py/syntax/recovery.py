"""Error recovery: a text that is being edited, cut into sections that can each be read.

A fault spoils no more than its own top-level form, and an unchanged section is not read again.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from alisp_py.diagnostics import ALispError, Source, Span
from alisp_py.syntax.data import Located, Value
from alisp_py.syntax.parentheses import MAX_NESTING
from alisp_py.syntax.reader import Spanned, Token, parse

REMEMBERED_SECTIONS = 20_000
MAX_REPAIRS = 12  # of one section, as each takes another reading

_PARENTHESES = re.compile(r'"(?:[^"\\]|\\.)*"|;[^\r\n]*|#\|.*?\|#|[()]', re.DOTALL)  # and what hides them


class Section(NamedTuple):
    """A stretch of a text. `repaired` can be read: it has blanks for faults, and any missing `)` at its end."""

    start: int
    end: int
    repaired: str
    is_broken: bool


def sections(text: str) -> Iterator[Section]:
    for start, end in pairwise([0, *_form_starts(text), len(text)]):
        whole = text[start:end]
        if _repaired(whole) == whole:
            yield Section(start, end, whole, False)
            continue
        # By custom, a top-level form starts in the first column, and nothing else does.
        cuts = [start + found.end() for found in re.finditer(r"\n(?=\()", whole)]
        for first, last in pairwise([start, *cuts, end]):
            repaired = _repaired(text[first:last])
            yield Section(first, last, repaired, repaired != text[first:last])


def forms_in(section: str) -> list[Spanned]:
    """Their positions count from the section's start."""
    return _parsed(section)[0]


def forms_of(section: Section, source: Source) -> list[Spanned]:
    """With their positions in the whole source."""

    offset = section.start

    def moved(span: Span) -> Span:
        return tuple.__new__(Span, (source, offset + span[1], offset + span[2]))  # far quicker than Span(...)

    def copy(form: Value) -> Value:
        cells = []
        while type(form) is Located:
            cells.append(form)
            form = form.cdr
        for cell in reversed(cells):
            item = copy(cell.car) if type(cell.car) is Located else cell.car
            form = Located(item, form, moved(cell.span), moved(cell.car_span))
        return form

    return [(copy(form), moved(span)) for form, span in forms_in(section.repaired)]


def tokens_of(source: Source) -> list[Token]:
    """What `parse` gives, but only the sections that have changed are read again."""
    found = list(sections(source.text))
    if any(each.is_broken for each in found):
        return parse(source)[1]
    shifted = ((each.start, token) for each in found for token in _parsed(each.repaired)[1])
    return [Token(kind, offset + start, offset + end) for offset, (kind, start, end) in shifted]


@lru_cache(REMEMBERED_SECTIONS)
def _parsed(section: str) -> tuple[list[Spanned], list[Token]]:
    return parse(Source("<section>", section))


def _form_starts(text: str) -> Iterator[int]:
    depth = 0
    for found in _PARENTHESES.finditer(text):
        if found[0] == "(":
            if not depth and text[found.start() - 1 : found.start()] == "\n":
                yield found.start()
            depth += 1
        elif found[0] == ")":
            depth = max(depth - 1, 0)


@lru_cache(REMEMBERED_SECTIONS)
def _repaired(text: str) -> str:
    for _ in range(MAX_REPAIRS):
        try:
            forms_in(text)
            return text
        except ALispError as error:
            span = error.diagnostics[0].span
        marks = [found[0] for found in _PARENTHESES.finditer(text)]
        if not span or marks.count("(") - marks.count(")") > MAX_NESTING:
            break
        if span.text == "(":
            text += "\n" + ")" * max(marks.count("(") - marks.count(")"), 1)
        else:
            end = span.start + 1 if span.text.startswith('"') else span.end
            text = text[: span.start] + " " * (end - span.start) + text[end:]
    return ""
