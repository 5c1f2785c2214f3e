"""Writing annotations into a program's text, and taking them out, with its comments and layout left as they are."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping

from alisp_py.diagnostics import Source, Span
from alisp_py.syntax.data import Cons, Located, Value, is_annotated, symbol
from alisp_py.syntax.edits import Edit, edited
from alisp_py.syntax.formatter import format_source
from alisp_py.syntax.reader import read

WIDTH, INDENT = 100, 12  # of a line, and what a form on a line of its own is taken to have


def without_annotations(source: Source, *, keep: str | None = None) -> str:
    """`keep` is a keyword that stays."""
    edits: list[Edit] = []
    for form in filter(is_annotated, _lists(form for form, _ in read(source))):
        span, inner, clauses = form.span, form.car_span, _clauses(form)
        removed = [(span.start, inner.start), (inner.end, span.end)]
        if keep in clauses:
            removed = [ends for keyword, ends in clauses.items() if keyword != keep]
        for start, end in removed:
            comments = re.findall(r";[^\n]*", source.text[start:end])
            edits.append((start, end, "".join(f" {each}\n{' ' * (span.column - 1)}" for each in comments)))
    return edited(source.text, edits)


def with_annotations(source: Source, annotations: Mapping[Span, list[str]], sequences: Container[Span] = ()) -> str:
    """A clause is a keyword with its value. `sequences` are the spans that hold several forms, which need a `progn`.

    A definition that was formatted gets the line breaks that it needs and stays so. Any other is only added to.
    """
    changed: list[Edit] = []
    for form, whole in read(source):
        clauses = {span: each for span, each in annotations.items() if each and whole.holds(span)}
        if not clauses:
            continue
        is_formatted = _formatted(source, whole.text) == whole.text
        tall = [span for span in clauses if is_formatted and not _fits(span, span.column, clauses[span], clauses)]
        outer = {each.car_span: each.span for each in _lists([form]) if is_annotated(each)}
        edits = list(_line_breaks(form, [span for span in tall if span not in outer]))
        for span in sorted(clauses, key=lambda span: -span.start):  # of spans that end together, the inner closes first
            if span in outer:  # the clauses join those that it has
                gap = "\n" if is_formatted else " "
                edits.append((span.end, span.end, gap.join(["", *clauses[span]])))
                if is_formatted and "\n" not in (rest := source.text[span.end : outer[span].end]):
                    edits.append((span.end, span.end + len(rest) - len(rest.lstrip()), gap))
                continue
            is_short = _fits(span, INDENT, clauses[span], ()) and sum(map(span.holds, clauses)) == 1
            gap = "\n" if span in tall and not is_short else " "
            opening, closing = ("((progn" + gap, ")") if span in sequences else ("(", "")
            edits += [
                (span.start, span.start, opening),
                (span.end, span.end, gap.join([closing, *clauses[span]]) + ")"),
            ]
        text = edited(whole.text, [(start - whole.start, end - whole.start, new) for start, end, new in edits])
        changed.append((whole.start, whole.end, _formatted(source, text) if is_formatted else text))
    return edited(source.text, changed)


def _clauses(form: Located) -> dict[str | None, tuple[int, int]]:
    """Where each keyword of an annotated form stands with its value, and with the space before them."""
    found: dict[str | None, tuple[int, int]] = {}
    while isinstance(keyword := form.cdr, Located) and isinstance(value := keyword.cdr, Located):
        found[str(keyword.car)], form = (form.car_span.end, value.car_span.end), value
    return found


def _fits(span: Span, column: int, clauses: list[str], annotated: Iterable[Span]) -> bool:
    """Whether the form and its annotation can share a line, which no other annotation is on."""
    rest = span.source.text[span.start : span.start + WIDTH].partition("\n")[0]
    is_alone = "\n" not in span.text and all(each == span or each.line != span.line for each in annotated)
    return is_alone and column + len(rest if annotated else span.text) + len(" ".join(clauses)) + 3 <= WIDTH


def _line_breaks(form: Value, tall: list[Span]) -> Iterator[Edit]:
    """Gives the tall forms lines of their own, and parts the forms that hold them from their neighbours."""
    for pair in _lists([form]):
        while isinstance(following := pair.cdr, Located):
            before, after = pair.car_span, following.car_span
            starts_tall = any(span.start == after.start for span in tall)
            follows_list = pair.car is None or isinstance(pair.car, Cons)
            is_apart = any(map(before.holds, tall)) or (follows_list and any(map(after.holds, tall)))
            if (starts_tall or is_apart) and not before.source.text[before.end : after.start].strip(" "):
                yield before.end, after.start, "\n"
            pair = following


def _formatted(source: Source, text: str) -> str:
    return format_source(Source(source.name, text)).rstrip("\n")


def _lists(forms: Iterable[Value]) -> Iterator[Located]:
    """All the lists that are code, or templates of code."""
    todo = list(forms)
    while todo:
        form = todo.pop()
        if isinstance(form, Located) and form.car is not symbol("quote"):
            yield form
            rest = Cons(form.car, None) if is_annotated(form) else form
            while isinstance(rest, Cons):
                todo.append(rest.car)
                rest = rest.cdr
