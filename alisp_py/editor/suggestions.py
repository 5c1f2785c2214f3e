"""The names that could stand where the cursor is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from alisp_py.diagnostics import Source, Span
from alisp_py.language.analysis.builtin_help import MEANINGS, builtin_help
from alisp_py.language.analysis.index import Index
from alisp_py.language.library.primitives import CONSTANTS
from alisp_py.syntax.paths import bundled_folder, folder_of

_WORD = re.compile(r"""[^\s()'`,";]*\Z""")
_AT_OPERATOR = re.compile(r"(?:(?<!')\(|#'|\(call\s+)\Z", re.IGNORECASE)
_AT_INCLUDE = re.compile(r'\(include\s+"\Z', re.IGNORECASE)
_IN_ANNOTATION = re.compile(r"depends-on\s+'\((?:[^()]|\([^()]*\))*\Z", re.IGNORECASE)
_LOOK_BACK = 200  # characters

_OPERATORS = {"function", "macro", "feature", "Python function", "local function"}
_VARIABLES = {"global", "constant", "local variable", "keyword parameter"}


class Suggestion(NamedTuple):
    name: str
    kind: str
    usage: str = ""
    documentation: str = ""


def suggestions(index: Index, source: Source, offset: int) -> tuple[Span, list[Suggestion]]:
    """The part of a name before the cursor, and the names that hold it: locals first, and built-in ones last."""
    before = source.text[max(offset - _LOOK_BACK, 0) : offset]
    typed = _WORD.findall(before)[0]
    span, found = Span(source, offset - len(typed), offset), dict[str, Suggestion]()
    for each in _candidates(index, span, before.removesuffix(typed)):
        if typed.lower() in each.name.lower():
            found.setdefault(each.name, each)
    return span, list(found.values())


def _candidates(index: Index, typed: Span, before: str) -> Iterator[Suggestion]:
    if _AT_INCLUDE.search(before):
        for folder, pattern in ((folder_of(typed), "*.alisp"), (bundled_folder(), "**/*.alisp")):
            paths = (path for path in sorted(folder.glob(pattern)) if path != typed.source.path)
            yield from (Suggestion(path.relative_to(folder).with_suffix("").as_posix(), "file") for path in paths)
        return
    if typed.text.startswith(":"):
        yield from (Suggestion(name, "keyword", "", text) for name, text in MEANINGS.items() if name.startswith(":"))
        return
    kinds = _kinds_after(before)
    for each in (*reversed(index.locals_at(typed.source, typed.start)), *index.definitions.values()):
        if each.kind in kinds:
            yield Suggestion(each.name, each.kind, each.usage, each.documentation)
    if kinds is _OPERATORS:
        yield from (Suggestion(name, "built-in", *help_) for name, help_ in builtin_help().items())
    elif kinds is _VARIABLES:
        yield from (Suggestion(name, "constant") for name in ("t", "nil", *CONSTANTS))


def _kinds_after(before: str) -> set[str]:
    if _AT_OPERATOR.search(before):
        return _OPERATORS
    if _IN_ANNOTATION.search(before):
        return {"feature", *_VARIABLES}
    return {"action"} if re.search(r"'(\([^()]*)?\Z", before) else _VARIABLES
