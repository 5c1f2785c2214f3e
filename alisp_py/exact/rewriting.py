"""Edits to a program's text that leave its comments and layout as they are."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeGuard

from alisp_py.diagnostics import ALispError, Source, Span
from alisp_py.language.interpreter import find_program, folder_of
from alisp_py.language.ir import PARTS
from alisp_py.language.scope import is_annotation_keyword
from alisp_py.syntax.data import Cons, Located, Symbol, Value, show, symbol
from alisp_py.syntax.reader import read

WIDTH = 100
Edit = tuple[int, int, str]  # what replaces the characters from one position up to another
Lists = Mapping[int, list[str]]  # the items of each part that is annotated


def is_annotated(form: Value) -> TypeGuard[Cons]:
    return (
        isinstance(form, Cons)
        and isinstance(form.car, Cons)
        and isinstance(form.cdr, Cons)
        and is_annotation_keyword(form.cdr.car)
    )


def without_annotations(source: Source) -> str:
    edits: list[Edit] = []
    for form in _lists(form for form, _ in read(source)):
        if is_annotated(form):
            span, inner = form.span, form.car_span
            for start, end in ((span.start, inner.start), (inner.end, span.end)):
                comments = re.findall(r";[^\n]*", source.text[start:end])
                edits.append((start, end, "".join(f" {each}\n{' ' * (span.column - 1)}" for each in comments)))
    return _edited(source.text, edits)


def with_annotations(source: Source, annotations: Mapping[Span, Lists], sequences: Iterable[Span] = ()) -> str:
    """`sequences` are the spans that hold several forms, which need a `progn`."""
    edits: list[Edit] = []
    # Where spans end together, the inner one closes first.
    for span in sorted(annotations, key=lambda span: -span.start):
        lists = {part: f"'({' '.join(items)})" if items else "nil" for part, items in sorted(annotations[span].items())}
        clauses = [f":{PARTS[part]}-depends-on {items}" for part, items in lists.items()]
        if len(lists) == len(PARTS) and len(set(lists.values())) == 1:
            clauses = [f":depends-on {lists[0]}"]
        if clauses:
            line = source.text[span.start - span.column + 1 :].partition("\n")[0]
            is_alone = "\n" not in span.text and sum(each.line == span.line for each in annotations) == 1
            gap = " " if is_alone and len(line) + len(" ".join(clauses)) + 3 <= WIDTH else "\n" + " " * span.column
            opening, closing = ("((progn ", ")") if span in sequences else ("(", "")
            edits += [(span.start, span.start, opening), (span.end, span.end, f"{closing}{gap}{gap.join(clauses)})")]
            # What follows on the same line would read as one more item of the annotation's last line.
            if gap != " " and (following := re.match(r"(\)*) +(?=[^\s;])", source.text[span.end :])):
                edits.append((span.end + len(following[1]), span.end + following.end(), "\n" + " " * (span.column - 1)))
    return _edited(source.text, edits)


def relocated(source: Source, target: Path) -> str:
    """The text with the paths that it names made right for a file at `target`."""
    folder, edits = target.resolve().parent, []
    for form in _top_level(form for form, _ in read(source)):
        match form:
            case Located(
                car=Symbol(name="include" | "import" | "environment" as kind), cdr=Located(car=str(name)) as rest
            ):
                path, colon, factory = name.rpartition(":") if kind == "environment" else (name, "", "")
                if kind != "include" and not path.lower().endswith(".py"):
                    continue
                file = (
                    find_program(path, folder_of(form.span)) if kind == "include" else folder_of(form.span) / path
                ).resolve()
                if file == target.resolve():
                    raise ALispError(f"cannot write {target}: the program needs that file")
                if not _leads_to(path, target, file, bundled=kind == "include"):
                    moved = (
                        Path(os.path.relpath(file, folder)).as_posix()
                        if file.drive == folder.drive
                        else file.as_posix()
                    )
                    edits.append((rest.car_span.start, rest.car_span.end, show(moved + colon + factory)))
    return _edited(source.text, edits)


def _leads_to(name: str, target: Path, file: Path, *, bundled: bool) -> bool:
    folder = target.resolve().parent
    if target.resolve() in ((folder / name).resolve(), (folder / f"{name}.alisp").resolve()):
        return False
    try:
        return (find_program(name, folder) if bundled else folder / name).resolve() == file
    except ALispError:
        return False


def _top_level(forms: Iterable[Value]) -> Iterator[Value]:
    for form in forms:
        if isinstance(form, Cons) and form.car is symbol("progn"):
            yield from _top_level(form.cdr or ())
        else:
            yield form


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


def _edited(text: str, edits: list[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join(pieces) + text[done:]
