"""What a program defines, as it was written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from alisp_py.diagnostics import ALispError, Source, Span, suggest
from alisp_py.language.runtime import PRELUDE_NAME
from alisp_py.syntax.data import Symbol, Value, elements
from alisp_py.syntax.reader import read

TOP_LEVEL_FORMS = {
    "defun": "(defun NAME (PARAMETER...) FORM...)",
    "defmacro": "(defmacro NAME (PARAMETER...) FORM...)",
    "defvar": "(defvar NAME VALUE)",
    "defparameter": "(defparameter NAME VALUE)",
    "defconstant": "(defconstant NAME VALUE)",
    "deffeature": "(deffeature NAME FORM)",
    "defstate": "(defstate FEATURE...), with each name once, bare",
    "defactions": "(defactions NAME...), with each name once, bare",
    "environment": '(environment "ID" :key VALUE...)',
    "discount": "(discount NUMBER), from 0 to 1",
    "include": '(include "PATH")',
    "import": '(import "file.py")',
}


@dataclass(frozen=True, eq=False)
class Definition:
    """`kind` is the defining form's name. The body leaves out the documentation string."""

    kind: str
    name: Symbol
    span: Span
    parameters: Value = None
    body: tuple[Value, ...] = ()
    python: Callable[..., Value] | None = None

    @classmethod
    def of(cls, kind: str, name: Symbol, span: Span, parameters: Value, *body: Value) -> Definition:
        documented = len(body) > 1 and isinstance(body[0], str)
        return cls(kind, name, span, parameters, body[documented:])


class EnvironmentForm(NamedTuple):
    name: str
    arguments: dict[str, object]
    span: Span


@dataclass
class Definitions:
    operators: dict[Symbol, Definition] = field(default_factory=dict)  # functions, macros and features
    features: dict[Symbol, Definition] = field(default_factory=dict)
    variables: dict[Symbol, Definition] = field(default_factory=dict)  # globals and constants
    globals: dict[Symbol, int] = field(default_factory=dict)
    replaced: list[tuple[Definition, Definition]] = field(default_factory=list)
    includes: list[Path] = field(default_factory=list)
    imports: list[Path] = field(default_factory=list)
    environment: EnvironmentForm | None = None
    discount: float | None = None
    actions: tuple[list[Symbol], Span] | None = None
    state: tuple[list[Symbol], Span] | None = None

    def state_features(self) -> list[Symbol]:
        """The names that `defstate` lists, which must be those of features."""
        names, span = self.state or ([], None)
        for name in names:
            if name not in self.features:
                hints = suggest(name.name, map(str, self.features)) or [f"define it: (deffeature {name} ...)"]
                raise ALispError(f"`defstate` lists `{name}`, which is not a feature", span, hints=hints)
        return names


@cache
def prelude() -> dict[str, Definition]:
    source = Source(PRELUDE_NAME, files("alisp_py.language.library").joinpath("prelude.alisp").read_text("utf-8"))
    forms = [(elements(form)[1:], span) for form, span in read(source)]
    return {name.name: Definition.of("defun", name, span, *rest) for (name, *rest), span in forms}
