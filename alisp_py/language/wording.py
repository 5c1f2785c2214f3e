"""Forms and options as a person should see them."""

from __future__ import annotations

import textwrap

from alisp_py.language.ir import Choice
from alisp_py.language.machine import Choosing
from alisp_py.language.scope import is_annotation_keyword
from alisp_py.syntax.data import Cons, Located, Value, brief, elements

WIDTH = 60


def is_annotated(form: Value) -> bool:
    holds_form = isinstance(form, Cons) and isinstance(form.car, Cons)
    return holds_form and isinstance(form.cdr, Cons) and is_annotation_keyword(form.cdr.car)


def as_written(form: Value) -> str:
    """A form in brief, without the annotations around it."""
    while is_annotated(form):
        form = form.car
    return textwrap.shorten(form.span.text, WIDTH, placeholder=" ...") if isinstance(form, Located) else brief(form)


def option_texts(stop: Choosing) -> list[str]:
    """The forms of a `choice`, or the elements of a `choose`."""
    if not isinstance(stop.end, Choice):
        return []
    return [*map(as_written, elements(stop.end.form)[2:])] if stop.elements is None else [*map(brief, stop.elements)]
