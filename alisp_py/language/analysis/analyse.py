"""The analysis of a program: its definitions, the references to them, and its diagnostics."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from alisp_py.cached import cached_property
from alisp_py.diagnostics import Diagnostic, Source
from alisp_py.language.analysis import checks
from alisp_py.language.analysis.index import Index
from alisp_py.syntax.reader import read_source


class Analysis(Index):
    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Found when they are first asked for, as they take a whole compilation."""
        return checks.diagnostics(self)


def analyse(source: Source | str | Path, read: Callable[[Path], Source] = read_source) -> Analysis:
    """Analyses a program's text, or the file at a `Path`. It makes no environment, and runs none of the user's Python.

    The text may be broken. `read` gives the files that it includes and imports.
    """
    if isinstance(source, Path):
        source = read(source)
    return Analysis(Source("<string>", source) if isinstance(source, str) else source, read)
