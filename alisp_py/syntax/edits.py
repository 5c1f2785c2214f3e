"""Changes to a program's text that leave its comments and layout as they are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from alisp_py.diagnostics import Source
from alisp_py.syntax.data import Located, Value, symbol
from alisp_py.syntax.reader import read

Edit = tuple[int, int, str]  # what replaces the characters from one position up to another


def edited(text: str, edits: list[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def with_settings(source: Source, settings: Mapping[str, str]) -> str:
    """Each of these forms replaces those of its name, or else stands before the first form."""
    forms = list(top_level_forms(form for form, _ in read(source)))
    edits: list[Edit] = []
    for name, text in settings.items():
        replacing = [(form.span.start, form.span.end, text) for form in forms if form.car is symbol(name)]
        edits += replacing or [(forms[0].span.start, forms[0].span.start, f"{text}\n")]
    return edited(source.text, edits)


def top_level_forms(forms: Iterable[Value]) -> Iterator[Located]:
    """The lists among these forms, and those inside a `progn` in its place."""
    for form in forms:
        if isinstance(form, Located):
            yield from top_level_forms(form.cdr or ()) if form.car is symbol("progn") else [form]
