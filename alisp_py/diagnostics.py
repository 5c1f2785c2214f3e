"""Faults as data: where they are, what they say, and the one place that renders them."""

from __future__ import annotations

import difflib
import importlib
import math
import operator
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

EXCERPT_WIDTH = 100
BACKTRACE_LINES = 12


@dataclass(frozen=True, eq=False)
class Source:
    """A program's text. `path` is None for text that came from no file."""

    name: str
    text: str = field(repr=False)
    path: Path | None = None

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


class Span(NamedTuple):
    """The characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def holds(self, other: Span) -> bool:
        return self.source is other.source and self.start <= other.start and other.end <= self.end

    def excerpt(self) -> str:
        """The span's first line, with carets under the span."""
        first = max(self.start - self.column + 1, self.start - EXCERPT_WIDTH)
        before = self.source.text[first : self.start].expandtabs(4)
        after = self.source.text[self.start : self.start + EXCERPT_WIDTH].partition("\n")[0].rstrip()
        carets = "^" * max(1, min(self.end - self.start, len(after)))
        return f"{self.line:>5} | {before}{after}\n      | {' ' * len(before)}{carets}"

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    """One thing to tell the user. `details` holds further JSON data, such as a counterexample."""

    message: str
    span: Span | None = None
    severity: Literal["error", "warning"] = "error"
    hints: tuple[str, ...] = ()
    backtrace: tuple[str, ...] = ()  # innermost call first
    details: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        span = self.span
        return {
            "severity": self.severity,
            "message": self.message,
            "file": span and span.source.name,
            "line": span and span.line,
            "column": span and span.column,
            "hints": list(self.hints),
            "backtrace": list(self.backtrace),
            **self.details,
        }

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        if self.span:
            lines = [f"{self.span}: {lines[0]}", self.span.excerpt()]
        lines += [f"  hint: {hint}" for hint in self.hints]
        lines += [f"  in {call}" for call in self.backtrace]
        return "\n".join(lines)


class ALispError(Exception):
    """A fault in the user's program, file or environment. Any other exception is a bug of ours."""

    def __init__(self, message: str, span: Span | None = None, *, hints: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.diagnostics = [Diagnostic(message, span, hints=tuple(hints))]

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> ALispError:
        listed = list(diagnostics)
        error = cls(listed[0].message)
        error.diagnostics = listed
        return error

    def at(self, span: Span | None, backtrace: Iterable[str] = ()) -> ALispError:
        """This error, placed at `span` unless it has a place already, with `backtrace` added to its own."""
        calls = tuple(islice(backtrace, BACKTRACE_LINES))
        self.diagnostics = [
            replace(d, span=d.span or span, backtrace=(d.backtrace + calls)[:BACKTRACE_LINES]) for d in self.diagnostics
        ]
        return self

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Faults(list[Diagnostic]):
    """As a context manager, it keeps the diagnostics of an ALispError, and the work goes on after the block."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, ALispError):
            self += error.diagnostics
        return isinstance(error, ALispError)


def warning(message: str, *hints: str, span: Span | None = None) -> Diagnostic:
    return Diagnostic(message, span, "warning", hints)


def distinct(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each once, as code that is compiled or read twice shows its faults twice."""
    return list({(each.message, str(each.span), each.backtrace): each for each in diagnostics}.values())


def suggest(name: str, known: Iterable[str]) -> list[str]:
    """A hint that names the nearest of the `known` names, if one is near."""
    return [f"did you mean `{match}`?" for match in difflib.get_close_matches(name, sorted(known), n=1)]


def rounded(number: float, digits: int = 2) -> float:
    """The number to so many significant digits. It then prints as 250, and not as 2.5e+02."""
    return float(f"{number:.{digits}g}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports a module that an optional extra provides, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(extra, error) from error


def missing_extra(extra: str, error: ImportError) -> ALispError:
    return ALispError(
        f"this needs the `{extra}` extra: {error}",
        hints=[f'in a clone of ALisp for Python, run: pip install ".[{extra}]"'],
    )


def whole_number(what: str, value: Any, least: int) -> int:
    """An argument as an int, or the error that it deserves. 1e6 is a whole number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) < 2**63 or value % 1:
        raise ALispError(f"{what} must be a whole number, at least {least}, not {value!r}")
    return operator.index(math.floor(value))
