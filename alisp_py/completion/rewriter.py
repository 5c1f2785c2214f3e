"""Writing the program again with its rules in place. Whatever needs no change keeps its text and its comments."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from alisp_py.completion.callers import Argument
from alisp_py.completion.conditionals import conditional, occurrences, substituted
from alisp_py.completion.decision_lists import DecisionList, Rules
from alisp_py.completion.terms import ORDINALS, Terms, literal
from alisp_py.diagnostics import ALispError, Source, Span
from alisp_py.joint.task import Task
from alisp_py.language.library.expansion import symbols_in
from alisp_py.syntax.data import Cons, Located, Symbol, Value, elements, is_annotated, show, split, symbol
from alisp_py.syntax.edits import Edit, edited
from alisp_py.syntax.formatter import format_source
from alisp_py.syntax.paths import find_program, folder_of, relocated
from alisp_py.syntax.reader import read, read_source

OPEN_FORMS = ("choice", "choose", "tune")
_PREFIXES = {"quote": "'", "function": "#'", "quasiquote": "`", "unquote": ",", "unquote-splicing": ",@"}
# Forms whose elements from this one on are run in order, so that a `progn` among them can be opened.
_BODIES = {"defun": 3, "progn": 1} | dict.fromkeys(("let", "let*", "when", "unless", "lambda", "dotimes", "dolist"), 2)
_COMMENT = r";[^\n]*|#\|.*?\|#"


class Rewriter:
    """An included file that holds a choice is copied in, and a call of a macro that writes one is expanded."""

    def __init__(self, task: Task, terms: Mapping[str, Terms]) -> None:
        self.task, self.terms, self.definitions = task, terms, task.definitions
        self._sources = task.sources
        self._forms = cache(read)
        self._expansion = cache(self._expand)

    def size(self, rules: Rules) -> int:
        self._write(rules)
        return self._leaves

    def text(self, rules: Rules) -> str:
        """Only the definitions that have changed are formatted, unless the whole source was."""
        source, text = self.task.source, self._write(rules)
        written, formatted = Source(source.name, text), Source(source.name, format_source(Source(source.name, text)))
        if format_source(source) == source.text:
            return formatted.text
        untouched = {span.text for _, span in self._forms(source)}
        pairs = zip(read(written), read(formatted), strict=True)
        return edited(
            text, [(old.start, old.end, new.text) for (_, old), (_, new) in pairs if old.text not in untouched]
        )

    def _write(self, rules: Rules) -> str:
        self._rules, self._dropped = rules, set[Symbol]()
        used = [
            argument
            for label, fitted in rules.items()
            for argument in self.terms[label].arguments.values()
            if occurrences(argument.name.name, _text_of(fitted))
        ]
        # Two choices of one subroutine may ask for the same argument.
        self._arguments: list[Argument] = list({(each.name, each.receiver): each for each in used}.values())
        text = self._pass()
        if self._expanded - self._called:
            self._dropped = self._expanded - self._called
            text = self._pass()
        return text

    def _pass(self) -> str:
        self._leaves = 0  # of the conditionals written so far
        self._changes = 0  # an included file is copied in only if this grows within it
        self._expanded, self._called = set[Symbol](), set[Symbol]()  # macros; one that is no longer called is dropped
        self._copied: set[Path] = set()
        self._fresh: dict[Symbol, str] = {}  # the names given to symbols of `gensym`
        return self._file(self.task.source)

    def _file(self, source: Source) -> str:
        edits: list[Edit] = []
        for form, span in self._forms(source):
            text = self._top_level(form, span)
            # A form that is dropped takes the blank lines after it along.
            end = span.end if text else len(source.text) - len(source.text[span.end :].lstrip(" \t").lstrip("\n"))
            edits.append((span.start, end, text))
        return edited(source.text, edits)

    def _top_level(self, form: Value, span: Span) -> str:
        head, settings = _head(form), self.definitions
        if head == "include":
            return self._include(form, span)
        if span.source is not self.task.source:  # the outermost file's settings win
            winners = {"environment": settings.environment, "defactions": settings.actions, "defstate": settings.state}
            if head in winners and not _is_at(winners[head][-1], span):  # type: ignore[index]
                return ""
            if head == "discount" and form.cdr.car != settings.discount:
                return ""
        is_replaced = any(_is_at(old.span, span) for old, _ in settings.replaced)
        if (head == "defmacro" and form.cdr.car in self._dropped) or (is_replaced and _may_be_open(form)):
            return ""
        return self._form(form, span)

    def _include(self, form: Value, span: Span) -> str:
        path = find_program(form.cdr.car, folder_of(span)).resolve()
        if path in self._copied:
            return ""
        source = self._sources.get(path) or self._sources.setdefault(path, read_source(path))
        changes, copied = self._changes, len(self._copied)
        text = self._file(source)
        if (changes, copied) == (self._changes, len(self._copied)):
            return span.text
        self._copied.add(path)
        home = span.source.path or Path(span.source.name)
        return "\n" + relocated(Source(source.name, text, path), home).strip("\n") + "\n"

    def _form(self, form: Value, span: Span | None = None) -> str:
        """A form's new text. `span` is where it is written: a macro's expansion has none, though its parts may."""
        span = span or (form.span if isinstance(form, Located) and form.span.text.startswith(("(", *"'`#,")) else None)
        head = _head(form)
        if not isinstance(form, Cons) or head == "quote":
            return span.text if span else self._datum(form)
        if is_annotated(form):
            inner, where = next(_parts(form))
            comments = re.findall(_COMMENT, span.source.text[where.end : span.end], re.S) if span and where else []
            return "".join(f"{each}\n" for each in comments) + self._form(inner, where)
        if head in OPEN_FORMS and (text := self._open_form(form)):
            self._changes += 1
            return text
        if (text := self._macro_call(form)) is not None:
            return text
        parts = [(self._part(form, at, part, where), where) for at, (part, where) in enumerate(_parts(form))]
        if span is None:
            return self._printed(form, [text for text, _ in parts])
        edits = [(where.start, where.end, text) for text, where in parts if where and text != where.text]
        edits += self._new_arguments(form, span)
        return edited(span.text, [(start - span.start, end - span.start, text) for start, end, text in edits])

    def _part(self, form: Cons, at: int, part: Value, where: Span | None) -> str:
        """The new text of a form's element. In a body, a `progn` that was only there to be annotated is removed."""
        text = self._form(part, where)
        if where is None or at < _BODIES.get(_head(form), at + 1):
            return text
        if is_annotated(part) and re.match(r"\(progn\s+\S", text, re.I):
            text = text[len("(progn") : -1].lstrip()
        shares_line = where.source.text[where.start - where.column + 1 : where.start].strip()
        return f"\n{text}" if shares_line and "\n" in text and "\n" not in where.text else text

    def _open_form(self, form: Cons) -> str | None:
        """The text that replaces a `choice`, `choose` or `tune`. None if a macro must first be expanded."""
        parts = list(_parts(form))
        label = parts[1][0].name if len(parts) > 2 and isinstance(parts[1][0], Symbol) else ""
        if any(_head(part) == "unquote-splicing" for part, _ in parts):
            return None
        if _head(form) == "tune":
            constant = self.task.linked.open_constants.get(label)
            return literal(constant.value) if constant else None
        if label not in self._rules:
            return None
        fitted, comments = self._rules[label], _comments(form)
        results = [result.text for _, result in fitted.rules] + [fitted.default.text]
        self._leaves += len(results)
        if _head(form) == "choose":
            return "".join(comments.values()) + self._choose(self.terms[label], fitted, results, *parts[2])
        rule_of = {int(result): at for at, result in reversed(list(enumerate(results)))}
        placed = defaultdict[int, str](str)
        for option, comment in comments.items():
            placed[rule_of.get(option, 0)] += comment
        return conditional(fitted, [self._form(*parts[2 + int(result)]) for result in results], placed)

    def _choose(self, terms: Terms, fitted: DecisionList, results: list[str], form: Value, where: Span | None) -> str:
        """The list is written out only where the rules need it."""
        name, listed = terms.options.name, self._form(form, where)
        if _head(form) == "list" and not terms.list_has_effects:
            named = {f"({nth} {name})": part for nth, part in zip(ORDINALS, list(_parts(form))[1:], strict=False)}
            results = [self._form(*named[each]) if each in named else each for each in results]
        elif _head(form) == "quote" and isinstance(form.cdr.car, Cons):
            results = [literal(form.cdr.car.car) if each == f"(first {name})" else each for each in results]
        text = conditional(fitted, results, {})
        uses = occurrences(name, text)
        if terms.list_has_effects or (uses > 1 and isinstance(form, Cons) and len(listed) > 2 * len(name)):
            return f"(let (({name} {listed}))\n{text})" if uses else f"(progn {listed}\n{text})"
        return substituted(text, name, listed)

    def _macro_call(self, form: Cons) -> str | None:
        """The text of a macro call's expansion, if an open form can only be filled there. Otherwise None."""
        if not self._is_macro(form.car):
            return None
        if self._labels(self._expansion(form), expanding=True) - self._labels(form) - self._in_templates():
            self._expanded.add(form.car)
            return self._form(self._expansion(form))
        self._called.add(form.car)
        return None

    def _is_macro(self, name: Value) -> bool:
        definition = self.definitions.operators.get(name) if isinstance(name, Symbol) else None
        return definition is not None and definition.kind == "defmacro"

    def _expand(self, form: Cons) -> Value:
        try:
            return self.task.compiler.expand_macro(self.definitions.operators[form.car], form)
        except ALispError:  # it only looked like a call, as a binding or a template may
            return None

    def _labels(self, form: Value, *, expanding: bool = False) -> set[Symbol]:
        """The labels of the open forms in this form that can be filled where they stand."""
        if not isinstance(form, Cons) or _head(form) == "quote":
            return set()
        if expanding and self._is_macro(form.car):
            return self._labels(self._expansion(form), expanding=True)
        parts, _ = split(form)
        is_open = _head(form) in OPEN_FORMS and len(parts) > 2 and "unquote-splicing" not in map(_head, parts)
        own = {parts[1]} if is_open and isinstance(parts[1], Symbol) else set()
        return own.union(*(self._labels(part, expanding=expanding) for part in parts))

    def _in_templates(self) -> set[Symbol]:
        macros = (each for each in self.definitions.operators.values() if each.kind == "defmacro")
        return {label for macro in macros for form in macro.body for label in self._labels(form)}

    def _new_arguments(self, form: Cons, span: Span) -> Iterator[Edit]:
        """Adds the new parameters to a definition, and the new arguments to a call."""
        names = [each.name.name for each in self._arguments if any(_is_at(f.span, span) for f in each.carriers)]
        if names and isinstance(form, Located):
            parameters = form.cdr.cdr.car_span
            is_empty = form.cdr.cdr.car is None
            start = parameters.start if is_empty else parameters.end - 1
            yield start, parameters.end, ("(" if is_empty else " ") + " ".join(names) + ")"
        calls = {each: call for each in self._arguments for call in reversed(each.calls) if _is_at(call.span, span)}
        passed = [argument.text(call) for argument, call in calls.items()]
        if passed:
            yield span.end - 1, span.end, f" {' '.join(passed)})"
        if names or passed:
            self._changes += 1

    def _printed(self, form: Cons, texts: list[str]) -> str:
        """A form that a macro has made, with a line for each statement of its body."""
        head = _head(form)
        if head in _PREFIXES and len(texts) == 2:
            return _PREFIXES[head] + texts[1]
        start = _BODIES.get(head, len(texts))
        return "(" + "\n".join([" ".join(texts[:start]), *texts[start:]]) + ")"

    def _datum(self, value: Value) -> str:
        """A symbol of `gensym` gets a name that nothing else has."""
        if _head(value) == "quote":
            return "'" + show(value.cdr.car)
        if not (isinstance(value, Symbol) and value.name.startswith("#:")):
            return show(value)
        if value not in self._fresh:
            taken = "\n".join([*self._fresh.values(), *(each.text.lower() for each in self._sources.values())])
            taken += self.task.source.text.lower()
            names = (f"{value.name[2:]}-{number}" for number in range(1, len(taken) + 2))
            self._fresh[value] = next(name for name in names if name not in taken)
        return self._fresh[value]


def _head(form: Value) -> str:
    return form.car.name if isinstance(form, Cons) and isinstance(form.car, Symbol) else ""


def _parts(form: Value) -> Iterator[tuple[Value, Span | None]]:
    while isinstance(form, Cons):
        yield form.car, form.car_span if isinstance(form, Located) else None
        form = form.cdr


def _is_at(one: Span | None, other: Span) -> bool:
    return one is not None and (one.source.name, one.start, one.end) == (other.source.name, other.start, other.end)


def _may_be_open(form: Value) -> bool:
    return any(name is symbol(each) for name in symbols_in(form) for each in OPEN_FORMS)


def _text_of(fitted: DecisionList) -> str:
    return " ".join([str(fitted.default), *(f"{test} {result}" for test, result in fitted.rules)])


def _comments(form: Cons) -> dict[int, str]:
    """The comments inside a choice, by option. Each belongs to the option on its line, or else to the next."""
    spans = [where for _, where in _parts(form) if where]
    if not isinstance(form, Located) or len(spans) < len(elements(form)):
        return {}
    found = defaultdict[int, str](str)
    ends = [*(each.start for each in spans[1:]), form.span.end]
    for option, (before, end) in enumerate(zip(spans, ends, strict=True), -2):  # the operator and the label come first
        gap = before.source.text[before.end : end]
        for comment in re.finditer(_COMMENT, gap, re.S):
            owner = option + 1 if "\n" in gap[: comment.start()] else option
            found[max(owner, 0)] += re.sub("^;(?!;)", ";;", comment[0]) + "\n"
    return found
