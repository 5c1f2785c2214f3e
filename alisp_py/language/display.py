"""Forms and options as a person should see them."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

from alisp_py.language.ir import Choice
from alisp_py.language.machine import Choosing
from alisp_py.syntax.data import Located, Value, brief, elements, is_annotated

WIDTH = 60


def as_written(form: Value) -> str:
    """A form in brief, without the annotations around it."""
    while is_annotated(form):
        form = form.car
    return textwrap.shorten(form.span.text, WIDTH, placeholder=" ...") if isinstance(form, Located) else brief(form)


def assignments(constants: Mapping[str, object]) -> str:
    return ", ".join(f"{label} = {value}" for label, value in constants.items())


def constants_text(constants: Mapping[str, object]) -> str:
    """Further lines for a summary: one for each open constant."""
    width = max(map(len, constants), default=0)
    lines = [f"{label:<{width}} = {value}" for label, value in constants.items()]
    return "".join(f"\n{'' if number else 'constants':<13}{line}" for number, line in enumerate(lines))


def option_texts(stop: Choosing) -> list[str]:
    """The forms of a `choice`, or the elements of a `choose`."""
    if not isinstance(stop.end, Choice):
        return []
    return [*map(as_written, elements(stop.end.form)[2:])] if stop.elements is None else [*map(brief, stop.elements)]
