"""Finding every use of a name, and renaming it only where that cannot change what a program does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from alisp_py.diagnostics import ALispError, Source, Span
from alisp_py.language.analysis.builtin_help import builtin_help
from alisp_py.language.analysis.index import Binding, Index, Reference
from alisp_py.syntax.data import Symbol, T, is_keyword
from alisp_py.syntax.paths import bundled_folder
from alisp_py.syntax.reader import read_datum

_OF_CODE = ("function", "variable", "item")


def references_to(programs: Sequence[Index], target: Reference) -> list[Reference]:
    """Every use of a name in these programs, each once. A name that nothing defines is known by its namespace."""
    found = {
        _location(each.span): each
        for program in programs
        for each in program.references(target.name)
        if _identity(each) == _identity(target)
    }
    return list(found.values())


def spans_to_rename(programs: Sequence[Index], target: Reference, new_name: str) -> list[Span]:
    name, binding = target.name, target.binding
    if binding is None or binding.kind == "Python function":
        raise ALispError(f"`{name}` is not defined in ALisp here, so it cannot be renamed")
    found = references_to(programs, target)
    if reason := next(_obstacles(programs, binding, found), None):
        raise ALispError(f"`{name}` cannot be renamed: {reason}")
    _require_free(programs, binding, new_name)
    return [each.span for each in found]


def _require_free(programs: Sequence[Index], binding: Binding, text: str) -> None:
    """Refuses a new name that would mean something else in any place where the old one is seen."""
    name = read_datum(text)
    if type(name) is not Symbol or name.name != text.lower() or is_keyword(name) or name is T or text.startswith("&"):
        raise ALispError(f"{text} cannot be a name")
    if name.name == binding.name:
        return
    if binding.namespace == "function" and name.name in builtin_help():
        raise ALispError(f"`{name}` is a built-in name")
    for each in (each for program in programs for each in program.references(name.name)):
        is_global = each.binding and each.binding.kind == "global"  # a local of its name would bind it dynamically
        could_clash = each.namespace in (binding.namespace, "item")
        if could_clash and (is_global or not binding.is_local or binding.extent.holds(each.span)):
            raise ALispError(f"`{name}` is in use already, at {each.span}")


def _obstacles(programs: Sequence[Index], binding: Binding, found: list[Reference]) -> Iterator[str]:
    if (binding.name, binding.kind) == ("root", "function"):
        yield "an episode starts there"
    if any(_is_bundled(each.span.source) for each in found) and not _is_bundled(programs[0].source):
        yield "a bundled file uses that name"
    for program in programs:
        calls_by_name = any(program.references("funcall", "apply"))
        for each in program.references(binding.name):
            if each.binding is None and each.namespace in _OF_CODE and each.name not in builtin_help():
                yield f"it is unclear what it means at {each.span}"
            if each.binding is None and each.namespace == "quoted" and calls_by_name and binding.kind == "function":
                yield f"it may be called through the symbol at {each.span}"
    if binding.kind == "keyword parameter":
        yield "callers pass it by its keyword"


def _identity(reference: Reference) -> object:
    """A definition may replace one in an included file, and the name is still the same."""
    binding = reference.binding
    if binding and binding.is_local:
        return _location(binding.span)
    return binding.namespace if binding else reference.namespace


def _location(span: Span) -> object:
    return span.source.path.resolve() if span.source.path else span.source.name, span.start


def _is_bundled(source: Source) -> bool:
    return bool(source.path and source.path.resolve().is_relative_to(bundled_folder().resolve()))
