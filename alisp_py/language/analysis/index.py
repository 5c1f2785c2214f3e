"""The definitions of a program and its includes, and the references to each."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from alisp_py.diagnostics import ALispError, Source, Span
from alisp_py.language.analysis.builtin_help import usage_of
from alisp_py.language.analysis.python_names import PythonFunction, functions_in
from alisp_py.language.analysis.scopes import Namespace, Occurrence, cells_of, occurrences_in
from alisp_py.language.interpreter import MAX_INCLUDE_DEPTH
from alisp_py.language.python_functions import lisp_name
from alisp_py.syntax.data import Cons, Located, brief, lisp_list
from alisp_py.syntax.paths import find_program, folder_of
from alisp_py.syntax.recovery import Section, sections

_KINDS = {
    "defun": "function",
    "defmacro": "macro",
    "deffeature": "feature",
    "defvar": "global",
    "defparameter": "global",
    "defconstant": "constant",
    "defactions": "action",
    "choice": "choice",
    "choose": "choice",
    "tune": "open constant",
}
_MAX_USAGE, _MAX_COMMENT = 200, 2000  # characters


class Binding(NamedTuple):
    """What a name stands for. `span` covers the name where it is defined, and `extent` the form that defines it."""

    name: str
    namespace: Namespace
    kind: str  # one of _KINDS, "Python function", or for a local "keyword parameter" or "local" and its namespace
    span: Span
    extent: Span
    definer: Located | PythonFunction

    @property
    def is_local(self) -> bool:
        return self.kind.startswith(("local", "keyword"))

    @property
    def usage(self) -> str:
        """How a function is called, or else how the name is defined."""
        if isinstance(self.definer, PythonFunction):
            return usage_of(self.name, self.definer.signature)
        parts = [cell.car for cell in cells_of(self.definer) if not isinstance(cell.car, str)]
        if self.kind in ("function", "macro"):
            return brief(Cons(parts[1], parts[2] if len(parts) > 2 else None), _MAX_USAGE)
        return self.name if self.is_local else brief(lisp_list(parts), _MAX_USAGE)

    @property
    def documentation(self) -> str:
        """Its documentation string, or else the comment just above its definition."""
        if isinstance(self.definer, PythonFunction):
            return self.definer.documentation
        if self.is_local:
            return ""
        parts = [cell.car for cell in cells_of(self.definer)]
        strings = parts[3:4] if self.kind in ("global", "constant") else parts[2:-1][:2]
        source, start, _ = self.extent
        *above, _ = source.text[max(start - _MAX_COMMENT, 0) : start].split("\n")
        lines = list(takewhile(lambda line: line.startswith(";"), reversed(above)))
        comment = "\n".join(line.lstrip("; ") for line in reversed(lines))
        return next((each for each in strings if isinstance(each, str)), comment.strip())


class Reference(NamedTuple):
    """One occurrence of a name, where it is defined or used. A built-in or unknown name has no binding."""

    name: str
    namespace: Namespace
    span: Span
    binding: Binding | None


class Index:
    """`read` gives the source at a path, so that an editor can supply text that is not saved."""

    def __init__(self, source: Source, read: Callable[[Path], Source]) -> None:
        self.source, self.read = source, read
        self.sections: dict[Source, list[Section]] = {}
        self.definitions: dict[tuple[Namespace, str], Binding] = {}  # the last of each name, which wins
        self.files: dict[Path, Source] = {}
        self.has_environment = False
        self._add(source, 0)

    def references(self, *names: str) -> Iterator[Reference]:
        """In every file, and in order within each: those with these names, or all."""
        wanted = set(names)
        for source, found in self.sections.items():
            for section in found:
                for each in occurrences_in(section.repaired):
                    if not wanted or each.name in wanted:
                        yield self._resolved(source, section, each)

    def undefined_names(self) -> set[str]:
        """Those that stand for a function or an annotation's item, and that no function or local has."""
        found = (each for listed in self.sections.values() for part in listed for each in occurrences_in(part.repaired))
        names = {each.name for each in found if each.binder is None and each.namespace in ("function", "item")}
        return {name for name in names if ("function", name) not in self.definitions}

    def reference_at(self, source: Source, offset: int) -> Reference | None:
        section = self._section_at(source, offset)
        near = (each for each in occurrences_in(section.repaired) if each.start <= offset - section.start <= each.end)
        return next((self._resolved(source, section, each) for each in near), None)

    def locals_at(self, source: Source, offset: int) -> list[Binding]:
        """The local names that are bound before this place, by a form that holds it. The innermost comes last."""
        section = self._section_at(source, offset)
        at = offset - section.start
        return [
            _binding(source, section, each)
            for each in occurrences_in(section.repaired)
            if each.binder is not None and each.definer and each.end < at < each.definer.span.end
        ]

    def _section_at(self, source: Source, offset: int) -> Section:
        found = self.sections[source]
        return found[bisect_right(found, offset, key=lambda each: each.start) - 1]

    def _add(self, source: Source, depth: int) -> None:
        self.sections[source] = list(sections(source.text))
        if source.path:
            self.files[source.path.resolve()] = source
        for section in self.sections[source]:
            for each in occurrences_in(section.repaired):
                if each.definer and each.namespace == "file":
                    self._follow(each.definer.car.name, self._resolved(source, section, each), depth)
                elif each.definer and each.binder is None:
                    self.definitions[each.namespace, each.name] = _binding(source, section, each)

    def _follow(self, form: str, reference: Reference, depth: int) -> None:
        self.has_environment |= form == "environment"
        if form == "environment" or depth > MAX_INCLUDE_DEPTH or not (path := file_named(reference)):
            return
        with suppress(ALispError):  # the diagnostics tell of it
            if form == "import":
                for python_name, function in functions_in(self.read(path)).items():
                    name, span = lisp_name(python_name).name, function.span
                    binding = Binding(name, "function", "Python function", span, span, function)
                    self.definitions["function", name] = binding
            elif path.resolve() not in self.files:
                self._add(self.read(path), depth + 1)

    def _resolved(self, source: Source, section: Section, occurrence: Occurrence) -> Reference:
        name, namespace, defined = occurrence.name, occurrence.namespace, self.definitions.get
        binding = defined((namespace, name))
        if namespace == "item":
            feature = defined(("function", name))
            binding = feature if feature and feature.kind == "feature" else defined(("variable", name))
        if occurrence.binder is not None:
            names = occurrences_in(section.repaired)
            binder = names[bisect_right(names, occurrence.binder, key=lambda each: each.start) - 1]
            rebound = defined((binder.namespace, name))  # `let` binds a global dynamically
            binding = rebound if rebound and rebound.kind == "global" else _binding(source, section, binder)
        return Reference(name, namespace, _span_in(source, section, occurrence.start, occurrence.end), binding)


def file_named(reference: Reference) -> Path | None:
    """Where the string of an `include`, an `import` or an `environment` leads."""
    name, folder = reference.name, folder_of(reference.span)
    with suppress(ALispError, OSError, ValueError):
        python = re.fullmatch(r"(.*\.py)(:\w+)?", name, re.IGNORECASE)
        path = folder / python[1] if python else find_program(name, folder)
        return path if path.is_file() else None
    return None


def _span_in(source: Source, section: Section, start: int, end: int) -> Span:
    return Span(source, section.start + start, min(section.start + end, section.end))


def _binding(source: Source, section: Section, occurrence: Occurrence) -> Binding:
    name, namespace, form = occurrence.name, occurrence.namespace, occurrence.definer
    assert form
    span, extent = (
        _span_in(source, section, occurrence.start, occurrence.end),
        _span_in(source, section, *form.span[1:]),
    )
    if occurrence.binder is not None:
        kind = "keyword parameter" if occurrence.is_keyword_parameter else f"local {namespace}"
        return Binding(name, namespace, kind, span, extent, form)
    return Binding(name, namespace, _KINDS[form.car.name], span, extent, form)
